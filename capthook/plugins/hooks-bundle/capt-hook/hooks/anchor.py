"""Have the agent restate its objective once an hour."""

from __future__ import annotations

import time
from pathlib import Path

from pydantic import PositiveFloat

from captain_hook import (
    Allow,
    BaseHookEvent,
    Event,
    FileFixture,
    HookResult,
    Input,
    LambdaCondition,
    Warn,
    on,
)

from ._settings import BundleSettings, in_project, project_is_home

IN_TEST_HOME = {"HOOKS_BUNDLE_ANCHOR_FILE": "~/anchor"}
LONG_AGO = FileFixture(name="anchor", content="1700000000\n", home=True)


class AnchorSettings(BundleSettings):
    anchor_file: Path = Path(".claude/last-anchor")
    anchor_minutes: PositiveFloat = 60


def last_anchor(file: Path) -> float | None:
    """The Unix time in the file, or when the file was written if that is earlier."""
    if not file.is_file():
        return None
    text = file.read_text(encoding="utf-8-sig", errors="replace").strip()
    return min(file.stat().st_mtime, float(text)) if text.isdecimal() else file.stat().st_mtime


@on(
    Event.UserPromptSubmit,
    id="anchor-check",
    summary="Ask for the objective when a prompt arrives 60 minutes after the last check",
    skip_if=[LambdaCondition(project_is_home)],
    tests={
        Input(prompt="Next", file=LONG_AGO, env=IN_TEST_HOME): Warn("objective"),
        Input(prompt="Next", file=FileFixture(name="anchor", home=True), env=IN_TEST_HOME): Allow(),
        Input(prompt="First", env=IN_TEST_HOME): Allow(),
    },
)
def anchor_check(evt: BaseHookEvent) -> HookResult | None:
    settings, now = AnchorSettings.current(), time.time()
    file = in_project(evt, settings.anchor_file)
    last = last_anchor(file)
    # A time far ahead means that the clock was set back.
    if last is not None and abs(now - last) < settings.anchor_minutes * 60:
        return None
    if not file.parent.is_dir():
        file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"{now:.0f}\n")
    if last is None:
        return None
    return evt.context(
        "Anchor check: before you go on, name the current objective in one sentence. "
        "Say in it whether this prompt is in scope."
    )
