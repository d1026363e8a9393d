"""Refuse to change a file whose first lines mark it as SACRED."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import Field, PositiveInt

from captain_hook import Allow, BaseHookEvent, Block, Event, FileFixture, HookResult, Input, Tool, Warn, on
from captain_hook.changes import PROGRAMS

from ._settings import BundleSettings, shown
from ._touched import TooMany, Touched

HEADER_CHARACTERS = 4_000_000
FILES_LIMIT = 2_000
SCRIPT = FileFixture(name="prod/deploy.sh", content="#!/bin/sh\n# SACRED: calibrated\n", home=True)
CONFIG = FileFixture(name="camera.json", content='{\n  "__sacred": true\n}')
BYPASS = {"SACRED_BYPASS": "1"}


class SacredSettings(BundleSettings):
    sacred_marker: re.Pattern[str] = re.compile(r'# SACRED\b|"__sacred"\s*:\s*true\b')
    sacred_lines: PositiveInt = 30
    bypass: str = Field("", validation_alias="SACRED_BYPASS")


def is_sacred(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    settings, header = SacredSettings.current(), ""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            for _ in range(settings.sacred_lines):
                header += file.readline(HEADER_CHARACTERS - len(header))
    except OSError:
        # If a grant is missing, capthook tells the user which.
        return False
    return settings.sacred_marker.search(header) is not None


def judge(evt: BaseHookEvent, paths: Iterable[str]) -> HookResult | None:
    path = next(filter(is_sacred, paths), None)
    if path is None:
        return None
    name = shown(evt, Path(os.path.realpath(path)))
    if SacredSettings.current().bypass.strip() == "1":
        audit = f"SACRED_BYPASS=1 let {evt.tool_name} change {name}, which is marked SACRED."
        return evt.context(audit, system_message=audit)
    return evt.block(
        f"{name} is marked SACRED, so it must not be changed, moved or removed by any route. Show the user "
        "the change that you want. They can make it, or restart the session with SACRED_BYPASS=1."
    )


def limited(paths: Iterable[str]) -> Iterator[str]:
    for count, path in enumerate(paths):
        if count == FILES_LIMIT:
            raise TooMany
        yield path


@on(
    Event.PreToolUse,
    id="sacred-edit",
    summary="Refuse an edit or a write that reaches a SACRED file, directly or through a link",
    only_if=[Tool.EditTools],
    mandatory=True,
    respect_gitignore=False,
    tests={
        Input(file=SCRIPT, old="calibrated", content="guessed"): Block("deploy.sh is marked SACRED"),
        Input(file=CONFIG, content="{}"): Block(),
        Input(file=CONFIG, content="{}", env=BYPASS): Warn(system_message="SACRED_BYPASS=1.*camera.json"),
        Input(file=CONFIG, content="{}", env={"SACRED_BYPASS": "0"}): Block(),
        Input(file=FileFixture(content="\n" * 29 + "# SACRED"), content=""): Block(),
        Input(file=FileFixture(content="\n" * 30 + "# SACRED"), content=""): Allow(),
        Input(file=FileFixture(content='{"__sacred": false}'), content=""): Allow(),
        Input(file="new.sh", content="# SACRED"): Allow(),
    },
)
def guard_edit(evt: BaseHookEvent) -> HookResult | None:
    return judge(evt, [os.path.join(evt.cwd or "", os.path.expanduser(evt.file))] if evt.file else [])


@on(
    Event.PreToolUse,
    id="sacred-command",
    summary="Refuse a command that would overwrite, move or remove a SACRED file",
    only_if=[Tool("Bash")],
    programs=[">", "find", *PROGRAMS],
    mandatory=True,
    tests={
        Input(command="echo 1 >> {file}", file=CONFIG): Block("camera.json"),
        Input(command="cd ~/prod && sed -i s/a/b/ *.sh", file=SCRIPT): Block(),
        Input(command="rm -r ~/prod", file=SCRIPT): Block(),
        Input(command="SACRED_BYPASS=1 rm {file}", file=CONFIG): Block(),
        Input(command="rm {file}", file=CONFIG, env=BYPASS): Warn(system_message="SACRED_BYPASS"),
        Input(command="cp {file} {file}.bak; sed s/a/b/ {file} > ~/out", file=CONFIG): Allow(),
    },
)
def guard_command(evt: BaseHookEvent) -> HookResult | None:
    touched = Touched(evt.cmd.plan)
    try:
        return judge(evt, touched.named()) or judge(evt, limited(touched.inside()))
    except TooMany:
        gap = (
            "This command reaches too many files to check them all for SACRED markers. Those read have none."
        )
        return evt.context(gap, system_message=gap)
