"""Rule a command line out for a regex without parsing it, which is the costly part of a long search."""

from __future__ import annotations

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any

# The standard library has no public way to look inside a regex.
_parse = import_module("re._parser").parse
_WORD = re.compile(r"\w+")


def could_match(pattern: str, flags: int) -> Callable[[str], bool]:
    """A test that is false only of a line that lacks a word which every match must contain."""
    has_words = _words_test(_parse(pattern, flags))
    return lambda line: has_words(line.casefold())


def _words_test(sequence: Any) -> Callable[[str], bool]:
    spelled = "".join(chr(value) if str(kind) == "LITERAL" else " " for kind, value in sequence)
    words = _WORD.findall(spelled.casefold())
    choices = [
        [_words_test(option) for option in (value[1] if str(kind) == "BRANCH" else [value[-1]])]
        for kind, value in sequence
        if str(kind) in ("BRANCH", "SUBPATTERN")
    ]
    return lambda line: (
        all(word in line for word in words)
        and all(any(option(line) for option in options) for options in choices)
    )
