"""The existing files that a command line would change."""

from __future__ import annotations

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase

from captain_hook.changes import Change, changes
from captain_hook.cmd import Plan, Run, Value

from ._settings import holds_home

ENTRIES_LIMIT = 20_000
# Rebuilt by tools, and too large to read before every `rm -rf`.
GENERATED = frozenset({".git", "node_modules", ".venv", "__pycache__"})
# What `find` may be given for us to tell what it finds.
FIND_TESTS = frozenset({"-name", "-iname", "-type", "-maxdepth", "-mindepth"})
FIND_SWITCHES = frozenset({"-print", "-print0", "-depth", "-delete"})


class TooMany(Exception):
    """The line reaches more files than can be checked in time."""


class Touched:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._entries_left = ENTRIES_LIMIT
        self._glob_was_cut = False
        # The links that the line itself makes.
        self._links: dict[str, str] = {}

    def named(self) -> Iterator[str]:
        """Those that the line names, by a path or a glob."""
        for change in changes(self._plan):
            for path in self._paths(change.target):
                if change.run.name == "ln" and change.source and change.source.text:
                    self._links[path] = change.source.text
                elif not change.removes:
                    path = self._links.get(path, path)
                if not (change.removes and os.path.islink(path)):
                    yield path

    def inside(self) -> Iterator[str]:
        """Those in a folder that the line removes, copies over or searches."""
        for change in changes(self._plan):
            if change.target.producer:
                yield from self._found_by(change.target.producer)
            for path in self._paths(change.target):
                if os.path.isdir(path) and not (change.removes and os.path.islink(path)):
                    yield from self._walk(path) if change.tree else self._overlaid(change, path)
        for run in self._plan.named("find"):
            if "-delete" in run.words:
                yield from self._found_by(run)
        if self._glob_was_cut:
            raise TooMany

    def _paths(self, target: Value) -> Iterator[str]:
        for choice in target.choices:
            if choice.text is None:
                matches = choice.matches(ENTRIES_LIMIT)
                yield from matches
                self._glob_was_cut |= matches.exhausted and choice.pattern is not None
            elif choice.text.startswith("/") and "\0" not in choice.text:
                yield choice.text

    def _overlaid(self, change: Change, folder: str) -> Iterator[str]:
        source = change.source and change.source.text
        if source and change.run.name != "ln":
            yield from (os.path.join(folder, os.path.relpath(path, source)) for path in self._walk(source))

    def _found_by(self, run: Run) -> Iterator[str]:
        if run.name != "find":
            return
        start = next((at for at, word in enumerate(run.words) if word[:1] in "-(!"), len(run.words))
        tests = _find_tests(run.words[start:])
        if tests is None or ("-type", "d") in tests:
            return
        for root in run.args[:start] or [Value(".")]:
            for folder in self._paths(run.locate(root)):
                for path in self._walk(folder):
                    if all(_passes(os.path.relpath(path, folder), *test) for test in tests):
                        yield path

    def _walk(self, top: str) -> Iterator[str]:
        if os.path.basename(top.rstrip("/")) in GENERATED or holds_home(top):
            return
        for folder, folders, names in os.walk(top):
            folders[:] = [name for name in folders if name not in GENERATED]
            self._entries_left -= len(folders) + len(names)
            paths = (os.path.join(folder, name) for name in names)
            yield from (path for path in paths if not os.path.islink(path))
            if self._entries_left < 0:
                raise TooMany


def _find_tests(words: tuple[str, ...]) -> list[tuple[str, str]] | None:
    """None if the expression is more than a plain list of tests that we know."""
    tests, rest = [], iter(words)
    for word in rest:
        if word in ("-exec", "-ok"):
            break
        if word in FIND_TESTS:
            tests.append((word, next(rest, "")))
        elif word not in FIND_SWITCHES:
            return None
    return tests


def _passes(path: str, test: str, value: str) -> bool:
    name, depth = os.path.basename(path), path.count("/") + 1
    match test:
        case "-maxdepth" | "-mindepth" if value.isdecimal():
            return depth <= int(value) if test == "-maxdepth" else depth >= int(value)
        case "-name":
            return fnmatchcase(name, value)
        case "-iname":
            return fnmatchcase(name.lower(), value.lower())
    return test != "-type" or "f" in value
