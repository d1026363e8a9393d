"""Import a pack's modules from the bytes that were handed over.

Security: a grant may be tied to a hash of these bytes, so nothing below the pack's package is ever
taken from the disk or from a `.pyc`. Builtins are the exception: they are installed like the library itself.
"""

from __future__ import annotations

import codecs
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path, PurePosixPath
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, cast

from captain_hook.loading.new_syntax import parse_hook_file
from captain_hook.registry import Registry

if TYPE_CHECKING:
    from importlib.abc import Loader
    from importlib.readers import FileReader


class PackImporter:
    """The finder and loader of one package. Each file runs at most once, even if it fails."""

    def __init__(
        self,
        package: str,
        folder: Path,
        files: Mapping[str, bytes],
        registry: Registry,
        *,
        builtin: bool = False,
    ) -> None:
        self._builtin = builtin
        self.package = package
        self.folder = folder
        self.sources = {name: _without_utf16(text) for name, text in files.items() if name.endswith(".py")}
        self._registry = registry
        self._errors: dict[str, BaseException] = {}
        self._files = {self.module_name(file): file for file in sorted(self.sources)}
        self._folders = {package: ""} | {
            self.module_name(f"{parent}/__init__.py"): str(parent)
            for file in self.sources
            for parent in PurePosixPath(file).parents[:-1]
        }

    def module_name(self, file: str) -> str:
        """The module that a file below the pack's folder is."""
        parts = [part.replace(".", "\N{ONE DOT LEADER}") for part in file.removesuffix(".py").split("/")]
        return ".".join([self.package, *(parts[:-1] if parts[-1] == "__init__" else parts)])

    def install(self) -> None:
        """Take over the package's name, from an earlier load too."""
        if self.package in sys.modules:
            for name in [name for name in sys.modules if name.partition(".")[0] == self.package]:
                del sys.modules[name]
        others = [each for each in sys.meta_path if getattr(each, "package", None) != self.package]
        sys.meta_path[:] = [self, *others]

    def modules(self) -> list[ModuleType]:
        """Those that have been imported. A walk over `sys.modules` would unshare 2 MB in each worker."""
        return [sys.modules[name] for name in self._files if name in sys.modules]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != self.package:
            return None
        file = self._files.get(name)
        if file is None and name not in self._folders:
            raise ModuleNotFoundError(f"No module named {name!r} in {self.folder}", name=name)
        # A loader needs only the methods, whatever the type says.
        spec = ModuleSpec(name, cast("Loader", self), origin=str(self.folder / file) if file else None)
        spec.has_location = file is not None
        if file is None or file.rpartition("/")[2] == "__init__.py":
            spec.submodule_search_locations = [str(self.folder / self._folders[name])]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = self._files.get(module.__name__)
        if file is None:
            return
        if file in self._errors:
            raise self._errors[file]
        path, registry = str(self.folder / file), self._registry
        registry.loading.append(path)
        try:
            exec(self._code(file, path, module), vars(module))
        except BaseException as error:
            self._errors[file] = error
            registry.rules[:] = [rule for rule in registry.rules if rule.origin != path]
            raise
        finally:
            registry.loading.pop()

    def _code(self, file: str, path: str, module: ModuleType) -> CodeType:
        cached = SourceFileLoader(self.package, path).get_code(self.package) if self._builtin else None
        try:
            return cached or compile(self.sources[file], path, "exec", dont_inherit=True)
        except SyntaxError:
            tree, names = parse_hook_file(self.sources[file], path)
        vars(module).update(names)
        return compile(tree, path, "exec", dont_inherit=True)

    def get_resource_reader(self, name: str) -> FileReader:
        from importlib.readers import FileReader

        # It reads the folder that holds this file.
        return FileReader(
            SourceFileLoader(name, str(self.folder / self._folders.get(name, "") / "__init__.py"))
        )

    def get_source(self, name: str) -> str | None:
        return decode_source(self.sources[self._files[name]]) if name in self._files else None


def _without_utf16(source: bytes) -> bytes:
    """Python reads UTF-8 with or without a BOM, but not the UTF-16 that some editors save."""
    utf16 = source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return source.decode("utf-16", errors="replace").encode() if utf16 else source
