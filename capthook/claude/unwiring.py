"""The changes to a settings file that keep capthook from being called, or change how it behaves."""

from __future__ import annotations

import json
from typing import Any

import msgspec

from capthook.claude.events import TIMEOUTS
from capthook.claude.settings import Json, registered_groups
from capthook.claude.settings_schema import Settings

OUR_VARIABLES = ("HOOKS_", "CAPTHOOK_", "CAPT_HOOK_", "CAPTAIN_HOOK_")


def harm_of(before: str, after: str) -> str | None:
    """The end of a sentence about the change. A file that Claude Code already ignores counts as empty."""
    (old, _), (new, problem) = _as_claude_reads(before), _as_claude_reads(after)
    if new.get("disableAllHooks"):
        return "switches every hook off, capthook's included"
    if _entries(old) and _entries(old) != _entries(new):
        ignored = f"makes Claude Code ignore the file, and capthook's hooks with it ({problem})"
        return ignored if problem else "removes or alters capthook's hook entries"
    if _variables(old) != _variables(new):
        return "changes the variables that configure capthook's rules"
    return None


def _as_claude_reads(text: str) -> tuple[Json, Exception | None]:
    try:
        settings: Json = json.loads(text.removeprefix("\ufeff").strip() or "{}")
        msgspec.convert(settings, Settings)
    except (ValueError, RecursionError) as error:
        return {}, error
    return settings, None


def _entries(settings: Json) -> dict[str, list[Json]]:
    return {event: groups for event in TIMEOUTS if (groups := registered_groups(settings, event))}


def _variables(settings: Json) -> dict[str, Any]:
    return {
        name: value
        for name, value in settings.get("env", {}).items()
        if name.upper().startswith(OUR_VARIABLES)
    }
