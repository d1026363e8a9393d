"""The environment of the session that is being answered."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from captain_hook import host
from captain_hook.host.session import ReadVariable

Default = TypeVar("Default")


def getenv(key: str, default: Default | None = None) -> str | Default | None:
    """One of the session's variables. The default also stands in for one that the pack may not see."""
    value = env_map().get(key)
    if value is None:
        try:
            value = host.ask(ReadVariable(key))
        except (host.CapabilityError, host.HostError):
            return default
    return default if value is None else value


def env_map() -> Mapping[str, str]:
    """The session's variables that this pack may see."""
    try:
        return host.current().env
    except host.HostError:
        return os.environ


def cwd() -> Path:
    """The session's working directory."""
    return Path.cwd()


def seconds_left() -> float | None:
    """Time until this rule's result is no longer wanted."""
    return host.current().seconds_left()
