"""Append one line to the decision log for each major edit."""

from __future__ import annotations

import json
from datetime import UTC, datetime
from pathlib import Path

from pydantic import NonNegativeInt

from captain_hook import Allow, BaseHookEvent, Event, FilePath, HookResult, Input, Tool, Warn, on

from ._settings import BundleSettings, in_project, shown

FORMAT_VERSION = 1
IN_TEST_HOME = {"HOOKS_BUNDLE_DECISION_LOG": "~/decisions.jsonl"}


class DecisionSettings(BundleSettings):
    decision_log: Path = Path("decisions.jsonl")
    major_characters: NonNegativeInt = 200
    always_log: tuple[str, ...] = (
        *("CLAUDE.md", "AGENTS.md", ".claude/settings*.json", ".claude/hooks/*"),
        *("config/*", ".github/workflows/*", "Dockerfile", "pyproject.toml", "package.json", "go.mod"),
    )


@on(
    Event.PostToolUse,
    id="decision-log",
    summary="Log an edit that writes over 200 characters, or changes a file that is always logged",
    only_if=[Tool.EditTools],
    async_=True,
    respect_gitignore=False,
    tests={
        Input(file="app.py", content="x" * 201, env=IN_TEST_HOME): Warn("Logged app.py"),
        Input(file="CLAUDE.md", old="a", content="b", env=IN_TEST_HOME): Warn(),
        Input(file="app.py", content="x" * 200, env=IN_TEST_HOME): Allow(),
    },
)
def log_decision(evt: BaseHookEvent) -> HookResult | None:
    settings = DecisionSettings.current()
    is_major = len(evt.content or "") > settings.major_characters
    if evt.file is None or not (is_major or FilePath(*settings.always_log).check(evt)):
        return None
    entry = {
        "version": FORMAT_VERSION,
        "timestamp": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "tool": evt.tool_name,
        "file_path": str(evt.file),
        "session_id": evt.session_id,
    }
    log = in_project(evt, settings.decision_log)
    if not log.parent.is_dir():
        log.parent.mkdir(parents=True, exist_ok=True)
    # One unbuffered write in append mode, so that parallel writers cannot split a line.
    with log.open("ab", buffering=0) as file:
        file.write(f"{json.dumps(entry)}\n".encode())
    # The agent never hears an async rule. This is for `capthook log`.
    return evt.context(f"Logged {shown(evt, evt.file.path)} in {shown(evt, log)}.")
