"""Read a program's arguments as getopt and git do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache

from captain_hook.shell.plan.values import Value

EMPTY = Value("")


class Options:
    """Bundles, abbreviations and `--no-` forms are understood, and options may follow operands.

    `spec` lists options such as `force|f source|s=`. The first spelling is the name, `=` means that it
    takes a value, and `=?` that it takes one only in the same word. One that is not listed is a switch
    under its own name. Where a method takes `names`, they are separated by spaces.
    """

    def __init__(self, args: Sequence[Value], spec: str = "", *, stop_at_operand: bool = False) -> None:
        self.operands: list[Value] = []
        self.dashes: int | None = None  # how many operands come before `--`
        self._given: dict[str, list[Value]] = {}
        self._names, self._valued = _parsed(spec)
        rest = iter(args)
        for word in rest:
            if word.text == "--":
                self.dashes = len(self.operands)
                self.operands += rest
            elif word.prefix.startswith("--"):
                self._long(word, rest)
            elif word.prefix.startswith("-") and word.text != "-":
                self._bundle(word, rest)
            else:
                self.operands += [word, *rest] if stop_at_operand else [word]

    def has(self, names: str) -> bool:
        return any(name in self._given for name in names.split())

    def count(self, name: str) -> int:
        return len(self.values(name))

    def values(self, names: str) -> list[Value]:
        return [value for name in names.split() for value in self._given.get(name, ())]

    def value(self, names: str) -> Value | None:
        """The last one given: empty for a switch, None if absent."""
        return next(reversed(self.values(names)), None)

    def texts(self, names: str) -> list[str]:
        return [str(value) for value in self.values(names)]

    @property
    def names(self) -> set[str]:
        return set(self._given)

    @property
    def words(self) -> list[str]:
        return [str(operand) for operand in self.operands]

    def _long(self, word: Value, rest: Iterator[Value]) -> None:
        written, equals, _ = word.prefix[2:].partition("=")
        name = self._completed(written)
        if name is None and written.startswith("no-"):
            self._given.pop(self._completed(written[3:]) or "", None)
        values = self._given.setdefault(name or written, [])
        if equals:
            values.append(word.removeprefix(f"--{written}="))
        else:
            values.append(next(rest, EMPTY) if self._valued.get(name or "") else EMPTY)

    def _completed(self, written: str) -> str | None:
        if len(written) > 1 and written in self._names:
            return self._names[written]
        longer = (name for each, name in self._names.items() if len(each) > 1 and each.startswith(written))
        return next(longer, None) if written else None

    def _bundle(self, word: Value, rest: Iterator[Value]) -> None:
        letters = word.prefix
        for end, letter in enumerate(letters[1:], 2):
            name = self._names.get(letter, letter)
            values = self._given.setdefault(name, [])
            if name in self._valued:
                attached = word.removeprefix(letters[:end])
                values.append(
                    next(rest, attached) if attached.text == "" and self._valued[name] else attached
                )
                return
            values.append(EMPTY)


@cache
def _parsed(spec: str) -> tuple[dict[str, str], dict[str, bool]]:
    """Each spelling's name; and for each option with a value, whether the next word may give it."""
    names: dict[str, str] = {}
    valued = {}
    for option in spec.split():
        written, equals, optional = option.partition("=")
        spellings = written.split("|")
        names |= dict.fromkeys(spellings, spellings[0])
        if equals:
            valued[spellings[0]] = not optional
    return names, valued
