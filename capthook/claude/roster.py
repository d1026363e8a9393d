"""Which plugins Claude Code has installed and enabled for a project, from its own files."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from capthook.files import UnreadableFile, read_json
from capthook.packs.repository import find_repository
from capthook.packs.watch import Watch

MANAGED_DIR = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)
PLUGIN_JSON = ".claude-plugin/plugin.json"
MARKETPLACE_JSON = ".claude-plugin/marketplace.json"
INSTALLED_PLUGINS = "plugins/installed_plugins.json"
KNOWN_MARKETPLACES = "plugins/known_marketplaces.json"
# Markers that Claude Code keeps inside an installed plugin.
BOOKKEEPING = frozenset({".in_use", ".orphaned_at"})
SCOPES = ("managed", "local", "project", "user")
# The fields of a source that say where it is, as opposed to which revision.
ADDRESS_FIELDS = ("source", "repo", "url", "package", "registry", "path")


class Install(msgspec.Struct, frozen=True, rename="camel"):
    install_path: str
    scope: str = "user"
    project_path: str | None = None


class InstalledPlugins(msgspec.Struct, frozen=True):
    # The first version of the file held one install for each plugin.
    plugins: dict[str, list[Install] | Install]


@dataclass(frozen=True)
class Plugin:
    id: str
    root: Path
    # Where it comes from. An update keeps this; another plugin under the same id does not.
    origin: str


@dataclass
class Roster:
    plugins: list[Plugin] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def read_roster(claude_dir: Path, project: Path, watch: Watch, managed_dir: Path = MANAGED_DIR) -> Roster:
    reader = _Reader(claude_dir, project, watch, managed_dir)
    try:
        reader.roster.plugins = reader.plugins()
    except UnreadableFile as error:
        reader.roster.faults.append(
            f"Claude Code's plugin roster is corrupt: {error}. No plugin pack runs until it is repaired: "
            "mend the file, or move it away and install your plugins again."
        )
    return reader.roster


class _Reader:
    def __init__(self, claude_dir: Path, project: Path, watch: Watch, managed_dir: Path) -> None:
        self.roster = Roster()
        self._claude_dir = claude_dir
        self._project = project
        self._watch = watch
        self._managed_dir = managed_dir
        self._repository = find_repository(project)
        self._file = claude_dir / INSTALLED_PLUGINS
        self._documents: dict[Path, dict[str, Any]] = {}

    def plugins(self) -> list[Plugin]:
        if not self._watch.add(self._file):
            return []
        try:
            installed = msgspec.convert(read_json(self._file), InstalledPlugins).plugins
        except FileNotFoundError:
            return []
        except msgspec.ValidationError as error:
            raise UnreadableFile(f"{self._file} is not a roster ({error})") from error
        enabled = self._enabled()
        found = (self._plugin(name, installed[name]) for name in sorted(installed) if enabled.get(name))
        return [plugin for plugin in found if plugin]

    def _enabled(self) -> dict[str, bool]:
        enabled: dict[str, bool] = {}
        for file in self._settings_files():
            for name, value in _table(self._document(file).get("enabledPlugins")).items():
                # A list holds version constraints, and switches the plugin on.
                if isinstance(value, bool | list):
                    enabled[name] = value is not False
                else:
                    self.roster.faults.append(
                        f"{file}: {name} under enabledPlugins must be true or false, without quotes. "
                        "That entry is ignored until you mend it."
                    )
        return enabled

    def _settings_files(self) -> list[Path]:
        """From the weakest to the strongest."""
        local_roots = [self._project]
        if repository := self._repository:
            local_roots = (
                [repository.main_checkout] if repository.main_checkout else [*local_roots, repository.top]
            )
        drop_ins = self._managed_dir / "managed-settings.d"
        managed = []
        if self._watch.add(self._managed_dir):
            self._watch.add(drop_ins)
            managed = [self._managed_dir / "managed-settings.json", *sorted(drop_ins.glob("[!.]*.json"))]
        return [
            self._claude_dir / "settings.json",
            self._project / ".claude/settings.json",
            *(root / ".claude/settings.local.json" for root in local_roots),
            *managed,
        ]

    def _plugin(self, plugin_id: str, installs: list[Install] | Install) -> Plugin | None:
        installed_at = self._choose(plugin_id, installs if isinstance(installs, list) else [installs])
        if installed_at is None:
            return None
        name, _, marketplace = plugin_id.rpartition("@")
        known = _table(self._document(self._claude_dir / KNOWN_MARKETPLACES).get(marketplace))
        source = _table(known.get("source"))
        if not source:
            return Plugin(plugin_id, installed_at, str(installed_at.parent))
        location = known.get("installLocation")
        folder = _real(location) if isinstance(location, str) else None
        entry = self._entry_source(folder, name) if folder else None
        origin = _address(source) + (f", {_address(entry)}" if isinstance(entry, dict) else "")
        # A plugin of a directory marketplace runs from its source folder, not from the installed copy.
        if folder and source.get("source") == "directory" and isinstance(entry, str):
            root = _real(str(folder / entry))
            if root and root.is_relative_to(folder) and self._is_folder(folder / entry):
                return Plugin(plugin_id, root, origin)
        return Plugin(plugin_id, installed_at, origin)

    def _entry_source(self, marketplace: Path, name: str) -> str | dict[str, Any] | None:
        catalog = self._document(marketplace / MARKETPLACE_JSON)
        entries = catalog.get("plugins")
        for entry in map(_table, entries if isinstance(entries, list) else ()):
            if entry.get("name") == name:
                source = entry.get("source")
                if not isinstance(source, str):
                    return _table(source)
                base = _table(catalog.get("metadata")).get("pluginRoot")
                return f"{base}/{source}" if isinstance(base, str) and not source.startswith(".") else source
        return None

    def _choose(self, plugin_id: str, installs: list[Install]) -> Path | None:
        """The install that applies here. In a worktree, those of the main checkout count after its own."""
        owners = [self._project]
        if self._repository and self._repository.main_checkout:
            owners.append(self._repository.main_checkout / self._project.relative_to(self._repository.top))
        for scope in {install.scope for install in installs}.difference(SCOPES):
            self.roster.faults.append(
                f"{self._file} installs {plugin_id} at the unknown scope {scope!r}. That install is ignored: "
                "install the plugin again."
            )
        chosen = None
        for scope in SCOPES:
            for owner in owners if scope in ("local", "project") else [None]:
                paths = {
                    path
                    for install in installs
                    if install.scope == scope
                    and (owner is None or _real(install.project_path or "") == owner)
                    and (path := _real(install.install_path))
                    and self._is_folder(Path(install.install_path))
                }
                if len(paths) > 1:
                    places = " and ".join(sorted(map(str, paths)))
                    raise UnreadableFile(
                        f"{self._file} installs {plugin_id} twice at {scope} scope, in {places}"
                    )
                chosen = chosen or next(iter(paths), None)
        return chosen

    def _is_folder(self, path: Path) -> bool:
        return self._watch.add(path) and os.path.isdir(path)

    def _document(self, file: Path) -> dict[str, Any]:
        """A file that Claude Code would pass over is passed over here too, but not silently."""
        if file not in self._documents:
            self._documents[file] = {}
            try:
                if self._watch.add(file) and file.stat().st_size:
                    self._documents[file] = _table(read_json(file))
            except FileNotFoundError:
                pass
            except UnreadableFile as error:
                self.roster.faults.append(
                    f"{error}. What it says about plugins is ignored until you mend it."
                )
        return self._documents[file]


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _real(path: str) -> Path | None:
    try:
        return Path(os.path.realpath(path)) if os.path.isabs(path) else None
    except ValueError:
        # A NUL, or a character that no file name can hold.
        return None


def _address(source: dict[str, Any]) -> str:
    return " ".join(str(source[key]) for key in ADDRESS_FIELDS if key in source)
