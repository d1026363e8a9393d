"""Switch one rule off or on. Each function returns what to tell the user."""

from __future__ import annotations

import shlex
from pathlib import Path

from capthook.errors import CapthookError
from capthook.insight.inventory import Listed, is_named
from capthook.paths import Paths
from capthook.supervisor.switches import RuleOff, editing_switches


def switch_off(paths: Paths, listed: Listed, project: Path, *, here_only: bool) -> str:
    # Another project's local rule of the same id is another rule.
    entry = RuleOff(*listed.key, str(project) if here_only or listed.pack.kind == "local" else "")
    with editing_switches(paths) as switches:
        switches.off = sorted({*switches.off, entry})
    undo = f"capthook rules on {shlex.quote(listed.name)}"
    return f"{entry.rule} ({entry.pack}) is off in {entry.project or 'every project'}.\nTo undo it: {undo}"


def switch_on(paths: Paths, name: str, project: Path, *, here_only: bool) -> str | None:
    """None if no rule of that name is off here. The rule need not exist any more."""
    with editing_switches(paths) as switches:
        named = [entry for entry in switches.off if is_named(name, entry.pack, entry.rule)]
        entries = [entry for entry in named if entry.project in ("", str(project))]
        if len(packs := sorted({entry.pack for entry in entries})) > 1:
            names = " or ".join(f"{pack}/{name}" for pack in packs)
            raise CapthookError(f"more than one rule `{name}` is off, and they stay so. Name one as {names}.")
        if here_only and not all(entry.project for entry in entries):
            raise CapthookError(
                f"`{name}` is off in every project, and stays so. Leave out --project to switch it on."
            )
        switches.off = [entry for entry in switches.off if entry not in entries]
    if not entries:
        return None
    others = [entry.project for entry in switches.off if entry in named and entry.pack == packs[0] != "local"]
    rest = f" It stays off in {', '.join(others)}." if others else ""
    return f"{entries[0].rule} ({packs[0]}) is on again.{rest}"
