"""Describe a program's arguments once, then match calls by what the arguments mean."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, ClassVar, Literal

from captain_hook.shell.calls import Call
from captain_hook.shell.command import Word
from captain_hook.shell.targets import Target, Targets
from captain_hook.types import TOOL_EVENTS

Scalar = str | int | bool


@dataclass(frozen=True)
class Operand:
    """A positional argument: `count` words, or with "*" any number."""

    name: str
    count: int | Literal["*"] = 1
    default: Sequence[str] = ()


@dataclass(frozen=True)
class Option:
    """An option and its spellings, such as `("-n", "--namespace")`. A `bool` one takes no value."""

    name: str
    flags: Sequence[str]
    type: type[str] | type[int] | type[bool] = str


@dataclass
class Arguments:
    """A call's arguments by name. `complete` is False after an unknown option or an unreadable value."""

    call: Call
    values: dict[str, tuple[Scalar | None, ...]] = field(default_factory=dict)
    words: dict[str, tuple[Word, ...]] = field(default_factory=dict)
    complete: bool = True

    @property
    def cwd(self) -> Path | None:
        return self.call.cwd

    def paths(self, name: str) -> Targets:
        return self.call.targets_of(self.words.get(name, ()))


@dataclass(frozen=True)
class CommandSchema:
    """How one program reads its arguments. `bind(call)` sorts a call's words by name."""

    program: str
    operands: Sequence[Operand] = ()
    options: Sequence[Option] = ()

    def bind(self, call: Call) -> Arguments:
        return _Binder(self, call).bind()


class _Binder:
    def __init__(self, schema: CommandSchema, call: Call) -> None:
        self._schema = schema
        self._options = {
            flag: option
            for option in schema.options
            for flag in ([option.flags] if isinstance(option.flags, str) else option.flags)
        }
        self._call = call
        self._pending = deque(call.command.words[1:])
        self._found: dict[str, list[tuple[Scalar | None, Word]]] = {}
        self._complete = not call.command.dropped

    def bind(self) -> Arguments:
        operands: list[Word] = []
        while self._pending:
            word = self._pending.popleft()
            text = word.raw if word.resolved is None else word.resolved
            if text == "--":
                operands += self._pending
                break
            if text in self._options or (text.startswith("-") and text != "-"):
                self._option(text, word)
            else:
                operands.append(word)
        self._operands(operands)
        values = {name: tuple(value for value, _ in found) for name, found in self._found.items()}
        words = {name: tuple(word for _, word in found) for name, found in self._found.items()}
        return Arguments(self._call, values, words, self._complete)

    def _option(self, text: str, word: Word) -> None:
        flag, equals, value = text.partition("=")
        if flag in self._options:
            self._take(self._options[flag], word, value if equals else None)
        elif text.startswith("--"):
            self._complete = False
        else:
            self._bundle(text, word)

    def _bundle(self, text: str, word: Word) -> None:
        for index, letter in enumerate(text[1:], 2):
            option = self._options.get("-" + letter)
            if option is None:
                self._complete = False
                return
            self._take(option, word, None if option.type is bool else text[index:] or None)
            if option.type is not bool:
                return

    def _take(self, option: Option, word: Word, attached: str | None) -> None:
        if option.type is bool:
            self._record(option.name, True if attached is None else None, word)
            return
        if attached is not None:
            known = None if word.resolved is None else attached
            word = replace(word, value=None if word.value is None else attached, resolved=known)
        elif self._pending:
            word = self._pending.popleft()
        else:
            self._complete = False
            return
        try:
            value = None if word.resolved is None else option.type(word.resolved)
        except ValueError:
            value = None
        self._record(option.name, value, word)

    def _operands(self, words: list[Word]) -> None:
        specs = self._schema.operands
        for index, operand in enumerate(specs):
            reserved = sum(later.count for later in specs[index + 1 :] if isinstance(later.count, int))
            count = max(len(words) - reserved, 0) if operand.count == "*" else operand.count
            taken, words = words[:count], words[count:]
            self._found.setdefault(operand.name, [])
            for word in taken or [Word(text, text, resolved=text) for text in operand.default]:
                self._record(operand.name, word.resolved, word)
        self._complete &= not words

    def _record(self, name: str, value: Scalar | None, word: Word) -> None:
        self._found.setdefault(name, []).append((value, word))
        self._complete &= value is not None


Predicate = Callable[[Arguments], bool]


@dataclass(frozen=True)
class OptionIs:
    """The option was given one of these values."""

    name: str
    values: Collection[Scalar]

    def __call__(self, arguments: Arguments) -> bool:
        wanted = [self.values] if isinstance(self.values, Scalar) else self.values
        return any(value in wanted for value in arguments.values.get(self.name, ()) if value is not None)


@dataclass(frozen=True)
class PathMatches:
    """A target matches one of these globs. One that cannot be known counts as `unresolved` says."""

    globs: Sequence[str]
    unresolved: bool = False

    def __call__(self, target: Target) -> bool:
        if target.value is None:
            return self.unresolved
        spellings = [os.path.normpath(os.path.join(target.cwd or "", os.path.expanduser(target.value)))]
        if path := target.path:
            spellings += [str(path), os.path.realpath(path)]
        globs = [self.globs] if isinstance(self.globs, str) else self.globs
        matched = any(
            _matches(spelling, os.path.expanduser(glob)) for spelling in spellings for glob in globs
        )
        return matched or (path is None and self.unresolved)


def _matches(path: str, glob: str) -> bool:
    """`*` stays within a component, `**` spans any number, and a relative glob matches the path's end."""
    names = path.rstrip("/").split("/")
    reached = {0} if glob.startswith("/") else set(range(len(names) + 1))
    for pattern in glob.rstrip("/").split("/"):
        if pattern == "**":
            reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and fnmatchcase(names[at], pattern)}
    return len(names) in reached


@dataclass(frozen=True)
class PathsMatch:
    """Some path given for this operand or option passes the predicate."""

    name: str
    predicate: Callable[[Target], bool]

    def __call__(self, arguments: Arguments) -> bool:
        targets = arguments.paths(self.name)
        unknown = () if targets.complete else (Target(None, "", arguments.cwd),)
        return any(map(self.predicate, (*targets, *unknown)))


@dataclass(frozen=True)
class CommandMatches:
    """A condition: some call of the schema's program passes all of `only_if` and none of `skip_if`."""

    schema: CommandSchema
    only_if: Sequence[Predicate] = ()
    skip_if: Sequence[Predicate] = ()

    reads_command: ClassVar[bool] = True
    valid_events = TOOL_EVENTS

    def check(self, evt: Any) -> bool:
        return any(
            all(test(arguments) for test in self.only_if)
            and not any(test(arguments) for test in self.skip_if)
            for arguments in map(self.schema.bind, evt.cmd.calls(self.schema.program))
        )
