"""Send what hook files log with loguru to the supervisor's log.

Importing loguru is slow, so it is set up only once a hook file has imported it.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from captain_hook.host import HostError, ask
from captain_hook.host.session import WriteLog
from captain_hook.util.text import encodable

LOG_LINE_CHARACTERS = 8000


def route_loguru() -> None:
    """Have loguru write to the current host, now or whenever it is first imported."""
    if "loguru" in sys.modules:
        _configure(sys.modules["loguru"])
    elif _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def _configure(loguru: ModuleType) -> None:
    loguru.logger.remove()
    # `diagnose` would print the values of variables, secrets among them.
    loguru.logger.add(_write, format="{message}", level="DEBUG", backtrace=False, diagnose=False)


def _write(message: Any) -> None:
    bound = "".join(f" {key}={value!r}" for key, value in message.record["extra"].items())
    text = encodable((message.rstrip() + bound)[:LOG_LINE_CHARACTERS])
    with contextlib.suppress(HostError):
        ask(WriteLog(message.record["level"].name, text))


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _configure(module)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "loguru" else None
        if spec is not None and spec.origin is not None:
            spec.loader = _Loader(name, spec.origin)
        return spec
