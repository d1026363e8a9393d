"""Put the project's standing notes in front of the agent when a session starts."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from captain_hook import (
    Allow,
    Event,
    FileFixture,
    HookResult,
    Input,
    LambdaCondition,
    SessionStartEvent,
    Warn,
    on,
)

from ._settings import BundleSettings, in_project, project_is_home, shown

FOLDERS = (".", ".claude", ".claude/memory", "memory", "docs")
# Claude Code takes 10,000 characters from a hook, and other rules speak at session start too.
PART_CHARACTERS = 2_500
READ_CHARACTERS = 1_000_000
HEADING = re.compile(r"(#{1,6})[ \t]")
CONTRACT = "# Sprint 4\n## Success criteria\n- F1 above 0.8\n### Stretch\n- 0.9\n## Notes\nLunch"


def anywhere(*names: str) -> list[str]:
    return [f"{folder}/{name}" for name in names for folder in FOLDERS]


class MemorySettings(BundleSettings):
    sources: tuple[str, ...] = ("startup", "resume")
    constraints: list[str] = anywhere("active[-_]constraints.md", "constraints.md")
    memory: list[str] = anywhere("memory.md", "memory[-_]index.md")
    sprint: list[str] = anywhere("current[-_]sprint*.md", "sprint*contract*.md", "sprint.md", "sprints/*.md")
    criteria_heading: re.Pattern[str] = re.compile(r"(?i)success[ _-]criteria")


def locate(evt: SessionStartEvent, patterns: list[str]) -> Path | None:
    """The newest file of the first pattern that has one. A name's letter case does not count."""
    for pattern in map(Path, patterns):
        name = re.sub(r"\[.*?\]|[a-zA-Z]", either_case, pattern.name)
        folder = in_project(evt, pattern.parent)
        if files := [folder / each for each in glob.glob(name, root_dir=folder) if (folder / each).is_file()]:
            return max(files, key=lambda file: (file.stat().st_mtime, file.name))
    return None


def either_case(match: re.Match[str]) -> str:
    return f"[{match[0].lower()}{match[0].upper()}]" if match[0].isalpha() else match[0]


def section(text: str, heading: re.Pattern[str]) -> str:
    """What stands under a Markdown heading, down to the next of its rank. Without one, the whole text."""
    lines = ranked(text)
    top = next((rank for rank, line in lines if rank and heading.search(line)), None)
    if top is None:
        return text
    return "\n".join(line for _, line in takewhile(lambda each: not 0 < each[0] <= top, lines))


def ranked(text: str) -> Iterator[tuple[int, str]]:
    """Each line, with its rank if it is a heading. A comment in a code block is not one."""
    in_code = False
    for line in text.splitlines():
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        heading = None if in_code else HEADING.match(line)
        yield len(heading[1]) if heading else 0, line


def excerpt(file: Path, heading: re.Pattern[str] | None) -> str:
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as stream:
            text = stream.read(READ_CHARACTERS)
    except OSError as error:
        return f"(It could not be read: {error.strerror or error}.)"
    text = (section(text, heading) if heading else text).strip()
    return text if len(text) <= PART_CHARACTERS else f"{text[:PART_CHARACTERS]}\n(Cut short: read the file.)"


def given(setting: str, content: str, source: str = "startup") -> Input:
    note = FileFixture(name="NOTE.md", content=content, home=True)
    return Input(source=source, file=note, env={f"HOOKS_BUNDLE_{setting}": '["~/note.md"]'})


@on(
    Event.SessionStart,
    id="memory-load",
    summary="Load the project's constraints, memory index and success criteria as a session starts",
    skip_if=[LambdaCondition(project_is_home)],
    tests={
        given("CONSTRAINTS", "Never touch prod."): Warn(r"Active constraints.*\nNever touch prod"),
        given("MEMORY", "x" * 3000, "resume"): Warn("Cut short"),
        given("SPRINT", CONTRACT): Warn(r"\):\n- F1 above 0.8\n### Stretch\n- 0.9$"),
        given("CONSTRAINTS", "Never touch prod.", "compact"): Allow(),
    },
)
def load_memory(evt: SessionStartEvent) -> HookResult | None:
    settings = MemorySettings.current()
    if evt.source not in settings.sources:
        return None
    wanted = (
        ("Active constraints", settings.constraints, None),
        ("Memory index", settings.memory, None),
        ("This sprint's success criteria", settings.sprint, settings.criteria_heading),
    )
    parts = [
        f"{title} ({shown(evt, file)}):\n{text}"
        for title, patterns, heading in wanted
        if (file := locate(evt, patterns)) and (text := excerpt(file, heading))
    ]
    return evt.context("\n\n".join(parts)) if parts else None
