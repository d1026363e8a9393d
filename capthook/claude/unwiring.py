"""The changes to a settings file after which Claude Code no longer calls capthook."""

from __future__ import annotations

import json
from pathlib import Path

import msgspec

from capthook.claude.events import TIMEOUTS
from capthook.claude.settings import Json, registered_groups
from capthook.claude.settings_schema import Settings, read_as_claude
from capthook.files import UnreadableFile


def harm_of(text: str, replaced: Path | None) -> str | None:
    """The end of a sentence about the change. `replaced` is the user's file, if that is the one to change."""
    wired = _entries_in(replaced) if replaced else {}
    try:
        settings = json.loads(text.removeprefix("\ufeff") or "{}")
        msgspec.convert(settings, Settings)
    except (ValueError, RecursionError) as error:
        return f"makes Claude Code ignore the file, and capthook's hooks with it ({error})" if wired else None
    if settings.get("disableAllHooks"):
        return "switches every hook off, capthook's included"
    return "removes or alters capthook's hook entries" if wired and _entries(settings) != wired else None


def _entries_in(path: Path) -> dict[str, list[Json]]:
    """A file that Claude Code already ignores wires nothing, and may be mended freely."""
    try:
        return _entries(read_as_claude(path))
    except (UnreadableFile, OSError):
        return {}


def _entries(settings: Json) -> dict[str, list[Json]]:
    return {event: groups for event in TIMEOUTS if (groups := registered_groups(settings, event))}
