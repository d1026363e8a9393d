"""Check that Claude Code will call us for every event, and nobody else for the same rules."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from capthook.claude import marketplace
from capthook.claude.events import TIMEOUTS
from capthook.claude.roster import MANAGED_DIR, read_roster
from capthook.claude.settings import (
    Json,
    command_line,
    handlers,
    is_ours,
    read_object,
    registered_groups,
    user_settings,
    wanted_group,
)
from capthook.claude.settings_schema import read_as_claude
from capthook.cli.client import fallback_program
from capthook.doctor.finding import REINSTALL, Finding
from capthook.files import UnreadableFile
from capthook.packs.watch import Watch
from capthook.paths import Paths

DISPATCHER = re.compile(r"(capt-?hookd?|captain[-_]hook)([@=].*)?")


def check_claude_code(project: Path, environ: Mapping[str, str]) -> Iterator[Finding]:
    paths = Paths.from_env(environ)
    documents: dict[Path, Json] = {}
    files = _settings_files(paths, project)
    for file in files:
        try:
            documents[file] = read_as_claude(file)
        except UnreadableFile as error:
            detail = f"{error}. Claude Code ignores the whole file, hooks included."
            yield Finding("settings", "fail", detail, "Correct it. JSON allows no comment or trailing comma.")
    if len(documents) == len(files):
        yield Finding("settings", "ok", "Claude Code can read every settings file.")
    yield _hooks_enabled(documents)
    if (settings := documents.get(user_settings(paths))) is not None:
        yield _wiring(settings, environ)
        yield _marketplace(paths, settings)
    yield from list(_other_dispatchers(paths, project, documents)) or [
        Finding("dispatcher", "ok", "Nothing else runs these rules.")
    ]


def _settings_files(paths: Paths, project: Path) -> list[Path]:
    """From the weakest to the strongest."""
    in_project = [project / ".claude/settings.json", project / ".claude/settings.local.json"]
    drop_ins = sorted(MANAGED_DIR.glob("managed-settings.d/[!.]*.json"))
    files = [user_settings(paths), *in_project, MANAGED_DIR / "managed-settings.json", *drop_ins]
    return list(dict.fromkeys(files))


def _hooks_enabled(documents: Mapping[Path, Json]) -> Finding:
    managed = {file: settings for file, settings in documents.items() if file.is_relative_to(MANAGED_DIR)}
    for key, scope in (("disableAllHooks", documents), ("allowManagedHooksOnly", managed)):
        strongest = next((file for file in reversed(list(scope)) if key in scope[file]), None)
        if strongest and scope[strongest][key] is True:
            detail = f"{strongest} sets {key}, so Claude Code never calls capthook here."
            return Finding("hooks", "fail", detail, f'Remove "{key}" from that file.')
    return Finding("hooks", "ok", "No settings file switches hooks off.")


def _wiring(settings: Json, environ: Mapping[str, str]) -> Finding:
    events_by_fault: dict[str, list[str]] = {}
    for event in TIMEOUTS:
        if fault := _wiring_fault(registered_groups(settings, event), event, environ):
            events_by_fault.setdefault(fault, []).append(event)
    if not events_by_fault:
        return Finding("wiring", "ok", f"All {len(TIMEOUTS)} events are registered.")
    sentences = (
        f"capthook {fault} for {'any event' if len(events) == len(TIMEOUTS) else ', '.join(events)}."
        for fault, events in events_by_fault.items()
    )
    return Finding("wiring", "fail", " ".join(sentences), REINSTALL)


def _wiring_fault(groups: list[Json], event: str, environ: Mapping[str, str]) -> str | None:
    if len(groups) != 1:
        return "is not registered just once" if groups else "is not registered"
    if not os.access(program := command_line(groups[0]["hooks"][0])[0], os.X_OK):
        return f"cannot be run as {program}"
    wanted = (wanted_group(event, environ, program) for program in (None, fallback_program()))
    if _essentials(groups[0]) not in map(_essentials, wanted):
        return "is not registered as this installation would do it"
    return None


def _essentials(group: Json) -> tuple[object, ...]:
    handler = group["hooks"][0]
    # PATH differs from shell to shell, and the same Python answers to several names in its folder.
    argv = [re.sub(r"/python[\d.]*$", "/", word) for word in command_line(handler) if word[:5] != "PATH="]
    narrowed = group.get("matcher", "") not in ("", "*") or handler.get("async") or handler.get("if")
    return argv, handler.get("timeout"), bool(narrowed)


def _marketplace(paths: Paths, settings: Json) -> Finding:
    name = marketplace.NAME
    try:
        other = marketplace.foreign_source(paths, settings)
    except UnreadableFile as error:
        return Finding("marketplace", "fail", f"{error}.", "Correct it, then run `capthook install`.")
    if other:
        fix = f"To switch to ours: claude plugin marketplace remove {name} && capthook install"
        return Finding("marketplace", "warn", f"The {name} marketplace comes from {other}.", fix)
    if name not in settings.get("extraKnownMarketplaces", {}) or not marketplace.folder(paths).is_dir():
        detail = f"The {name} marketplace is missing, so packs that depend on it cannot be installed."
        return Finding("marketplace", "warn", detail, REINSTALL)
    return Finding("marketplace", "ok", f"The local {name} marketplace is registered.")


def _other_dispatchers(paths: Paths, project: Path, documents: Mapping[Path, Json]) -> Iterator[Finding]:
    for file, settings in documents.items():
        for _, _, handler in handlers(settings):
            if (file != user_settings(paths)) if is_ours(handler) else _is_dispatcher(handler):
                detail = f"{file} also runs `{handler.get('command')}`, so rules fire twice."
                yield Finding("dispatcher", "fail", detail, "Remove those hooks from that file.")
                break
    for plugin in read_roster(paths.claude_dir, project, Watch()).plugins:
        with suppress(UnreadableFile):
            hooks = [handler for _, _, handler in handlers(read_object(plugin.root / "hooks/hooks.json"))]
            if hooks and (plugin.id.startswith(f"{marketplace.NAME}@") or any(map(_is_dispatcher, hooks))):
                detail = f"The plugin {plugin.id} also runs these rules, and does so outside the sandbox."
                yield Finding("dispatcher", "fail", detail, f"Run `claude plugin disable {plugin.id}`.")


def _is_dispatcher(handler: Json) -> bool:
    words = " ".join(command_line(handler)).split()
    return any(DISPATCHER.fullmatch(os.path.basename(word.strip("\"'"))) for word in words)
