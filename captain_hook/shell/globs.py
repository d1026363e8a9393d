"""Brace and pathname expansion, with bounded work."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import pairwise

MAX_BRACE_WORDS = 1024
MAX_GLOB_ENTRIES = 20_000

MAGIC = re.compile(r"[*?]|\[[^/]{1,256}?\]")
_SEQUENCE = re.compile(r"(?:(-?\d{1,18})\.\.(-?\d{1,18})|([A-Za-z])\.\.([A-Za-z]))(?:\.\.-?(\d{1,18}))?")
_BRACE_SYNTAX = re.compile(r"[{},]")


@dataclass(frozen=True, slots=True)
class Expansion:
    """The names that a pattern matches. `exhausted` means that there may be others, which cannot be known."""

    matches: tuple[str, ...] = ()
    exhausted: bool = False

    def __iter__(self) -> Iterator[str]:
        return iter(self.matches)

    def __len__(self) -> int:
        return len(self.matches)


def expand_braces(text: str) -> list[str] | None:
    """`a{b,c}` as `ab` and `ac`. None if that takes more than `MAX_BRACE_WORDS` words."""
    done: list[str] = []
    pending, work = [text], 0
    while pending:
        word = pending.pop()
        group = _first_group(word)
        work += len(word)
        if group is None:
            done.append(word)
        else:
            start, end, choices = group
            work += len(word) * len(choices)
            if len(done) + len(pending) + len(choices) > MAX_BRACE_WORDS or work > 1024 * MAX_BRACE_WORDS:
                return None
            pending += [word[:start] + choice + word[end:] for choice in reversed(choices)]
    return done


def _first_group(word: str) -> tuple[int, int, list[str]] | None:
    """The leftmost braces that expand, and their alternatives."""
    unclosed: list[list[int]] = []
    best: list[int] | None = None
    for match in _BRACE_SYNTAX.finditer(word):
        if match.group() == "{":
            unclosed.append([match.start()])
        elif unclosed:
            unclosed[-1].append(match.start())
            if match.group() == "}":
                marks = unclosed.pop()
                expands = len(marks) > 2 or _SEQUENCE.fullmatch(word, marks[0] + 1, marks[1])
                if expands and (best is None or marks[0] < best[0]):
                    best = marks
    if best is None:
        return None
    choices = [word[start + 1 : end] for start, end in pairwise(best)]
    return best[0], best[-1] + 1, choices if len(choices) > 1 else _sequence(choices[0])


def _sequence(text: str) -> list[str]:
    first, last, *by = text.split("..")
    start, stop = (ord(first), ord(last)) if first.isalpha() else (int(first), int(last))
    direction = 1 if start <= stop else -1
    values = range(start, stop + direction, direction * (abs(int(by[0])) or 1 if by else 1))
    values = values[: MAX_BRACE_WORDS + 1]
    if first.isalpha():
        return [chr(value) for value in values]
    padded = any(re.match(r"-?0\d", end) for end in (first, last))
    return [str(value).zfill(max(len(first), len(last)) if padded else 0) for value in values]


def expand_glob(pattern: str, cwd: str | os.PathLike[str] | None, limit: int) -> Expansion:
    """Up to `limit + 1` matches, spelled as the pattern is. `**` crosses folders."""
    if cwd is None and not pattern.startswith("/"):
        return Expansion(exhausted=True)
    search = _Search(os.fspath(cwd or "/"))
    paths = ["/" if pattern.startswith("/") else ""]
    for component in filter(None, pattern.split("/")):
        paths = [match for path in paths for match in search.step(path, component)]
    if pattern.endswith("/"):
        paths = [os.path.join(path, "") for path in paths]
    found = [path for path in paths if path and os.path.lexists(os.path.join(search.root, path))]
    return Expansion(tuple(found[: limit + 1]), search.exhausted)


class _Search:
    def __init__(self, root: str) -> None:
        self.root = root
        self.exhausted = False
        self._entries_left = MAX_GLOB_ENTRIES

    def step(self, path: str, component: str) -> list[str]:
        if not MAGIC.search(component):
            return [os.path.join(path, component)]
        if component == "**":
            found = [path]
            for folder in found:
                if folder == path or not os.path.islink(os.path.join(self.root, folder)):
                    found += self.step(folder, "*")
            return found
        pattern, hidden = component.replace("[^", "[!"), component.startswith(".")
        names = (name for name in self._names(path) if hidden or not name.startswith("."))
        return [os.path.join(path, name) for name in sorted(names) if fnmatchcase(name, pattern)]

    def _names(self, path: str) -> Iterator[str]:
        folder = os.path.join(self.root, path)
        if self._entries_left < 0 or not os.path.isdir(folder):
            return
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    self._entries_left -= 1
                    if self._entries_left < 0:
                        self.exhausted = True
                        return
                    yield entry.name
        except OSError:
            self.exhausted = True
