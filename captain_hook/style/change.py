"""A Python file before and after an edit."""

from __future__ import annotations

import ast
import textwrap
import warnings
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from captain_hook.file import read_text
from captain_hook.types import PERMISSION_EVENTS

if TYPE_CHECKING:
    from captain_hook.events import BaseHookEvent

# A syntax tree takes some hundred times the memory of its text.
SOURCE_LIMIT = 1_000_000


@dataclass(frozen=True)
class Violation:
    """One finding: its line, counted from 1, and a few words that name it."""

    line: int
    label: str


@dataclass(frozen=True)
class Change:
    """The text after (`source`) and before (`pre`) an edit. Code that does not parse has an empty tree."""

    source: str
    pre: str = ""
    path: Path | None = None

    @cached_property
    def tree(self) -> ast.Module:
        return parse_python(self.source) or ast.Module([], [])

    @cached_property
    def pre_tree(self) -> ast.Module:
        return parse_python(self.pre) or ast.Module([], [])

    @cached_property
    def changed_lines(self) -> frozenset[int]:
        """The numbers of the lines in `source` that the edit wrote."""
        _require_modest_size(max(self.pre, self.source, key=len))
        texts = (text.removeprefix("\ufeff").replace("\r\n", "\n") for text in (self.pre, self.source))
        old, new = (text.split("\n") for text in texts)
        head = _common_length(old, new)
        tail = _common_length(old[head:][::-1], new[head:][::-1])
        kept = Counter(old[head : len(old) - tail])
        changed = set()
        for number, line in enumerate(new[head : len(new) - tail], start=head + 1):
            kept[line] -= 1
            if kept[line] < 0:
                changed.add(number)
        return frozenset(changed)


def parse_python(source: str) -> ast.Module | None:
    """The tree of a file or of an indented piece of one; None if it is not valid Python."""
    _require_modest_size(source)
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(textwrap.dedent(source.removeprefix("\ufeff")))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def change_of(evt: BaseHookEvent) -> Change:
    """Whole files where they can be had, and otherwise the edit's own old and new text."""
    path, new, old = evt.file.path if evt.file else None, evt.content or "", evt.old
    if evt.event in PERMISSION_EVENTS and (after := evt.post_image) is not None:
        return Change(after, evt.pre_image or "", path)
    response = evt._raw.get("tool_response")
    original = response.get("originalFile") if isinstance(response, dict) else None
    if old is None:
        return Change(new, original or "", path)
    saved = saved_text(evt)
    if saved is not None and new in saved and (new or original):
        return Change(saved, original or saved.replace(new, old, 1), path)
    return Change(new, old, path)


def saved_text(evt: BaseHookEvent) -> str | None:
    """The edited file as it is on disk, if it can be read."""
    return read_text(Path(evt.cwd or "", evt.file)) if evt.file else None


def _require_modest_size(source: str) -> None:
    if len(source) > SOURCE_LIMIT:
        raise ValueError(f"Python of more than {SOURCE_LIMIT:,} characters is not checked")


def _common_length(left: list[str], right: list[str]) -> int:
    differing = (index for index, (one, other) in enumerate(zip(left, right, strict=False)) if one != other)
    return next(differing, min(len(left), len(right)))
