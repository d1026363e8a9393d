"""The `${name<operator>…}` forms that edit a value. Each gives None where the result cannot be told."""

from __future__ import annotations

import glob
import re
from fnmatch import fnmatchcase

from captain_hook.shell.plan.values import HOLE, WRITTEN_GLOBS, is_known

_MAX_MATCHED = 1024
_SLICE = re.compile(r"\s*\(?(-?\d{1,9})\)?\s*(?::\s*(-?\d{1,9})\s*)?")


def edit(value: str, operator: str, argument: str) -> str | None:
    if operator == "%" and argument and is_known(argument) and value.endswith(argument):
        return value.removesuffix(argument)
    if not is_known(value) or HOLE.search(argument) or len(value) + len(argument) > _MAX_MATCHED:
        return None
    if operator[0] in "#%":
        return _trim(value, operator, glob.escape(argument).translate(WRITTEN_GLOBS))
    if operator in ("/", "//") and is_known(argument):
        old, _, new = argument.partition("/")
        return value.replace(old, new, 1 if operator == "/" else -1) if old else None
    if operator == ":" and (bounds := slice_of(argument, len(value))):
        return value[bounds]
    if operator[0] in "^," and not argument:
        end = None if len(operator) == 2 else 1
        head = value[:end].upper() if operator[0] == "^" else value[:end].lower()
        return head + value[len(value[:end]) :]
    return None


def slice_of(argument: str, length: int) -> slice | None:
    match = _SLICE.fullmatch(argument)
    if match is None:
        return None
    start = int(match[1]) + (length if int(match[1]) < 0 else 0)
    if start < 0:
        return slice(0, 0)
    if match[2] is None:
        return slice(start, None)
    return slice(start, int(match[2]) + (start if int(match[2]) >= 0 else 0))


def _trim(value: str, operator: str, pattern: str) -> str:
    lengths = range(len(value) + 1)
    for length in reversed(lengths) if len(operator) == 2 else lengths:
        if operator[0] == "#" and fnmatchcase(value[:length], pattern):
            return value[length:]
        if operator[0] == "%" and fnmatchcase(value[len(value) - length :], pattern):
            return value[: len(value) - length]
    return value
