"""Read a run's arguments as getopt does, keeping what is known of each value."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from captain_hook.shell.plan.values import Value

_EMPTY = Value("")


class Given(Struct):
    """A command's options in order, and its operands. `flags` below are separated by spaces."""

    options: list[tuple[str, Value]] = []
    operands: list[Value] = []

    @property
    def words(self) -> list[str]:
        """The operands as text."""
        return [str(operand) for operand in self.operands]

    def values(self, flags: str) -> list[Value]:
        wanted = flags.split()
        return [value for flag, value in self.options if flag in wanted]

    def value(self, flags: str) -> Value | None:
        """The last value of any of these options: empty for a switch, None if absent."""
        return next(reversed(self.values(flags)), None)

    def has(self, flags: str) -> bool:
        return bool(self.values(flags))


def read_options(args: Sequence[Value], valued: str = "", attached: str = "", *, mixed: bool = True) -> Given:
    """`valued` options take a value; `attached` ones only in their own word.

    Unless `mixed`, the first operand ends the options.
    """
    given, words, takes = Given(), iter(args), valued.split()
    for word in words:
        text = str(word)
        flag, equals, _ = text.partition("=")
        if text == "--":
            given.operands += words
        elif text.startswith("--") or text in takes:
            follows = flag in takes and not equals
            given.options.append((flag, next(words, _EMPTY) if follows else word.removeprefix(flag + equals)))
        elif text.startswith("-") and text != "-":
            given.options += _bundle(word, words, takes, attached.split())
        else:
            given.operands += [word] if mixed else [word, *words]
    return given


def _bundle(
    word: Value, rest: Iterator[Value], valued: list[str], attached: list[str]
) -> Iterator[tuple[str, Value]]:
    text = str(word)
    for end, letter in enumerate(text[1:], 2):
        flag = f"-{letter}"
        if flag in valued or flag in attached:
            follows = flag in valued and end == len(text)
            yield flag, next(rest, _EMPTY) if follows else word.removeprefix(text[:end])
            return
        yield flag, _EMPTY
