"""Tests that keep a command from running with an empty variable, as `[ -n "$d" ] && rm -r "$d"/*` does."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from captain_hook.shell import tree
from captain_hook.shell.plan.state import Outcome, State

if TYPE_CHECKING:
    from captain_hook.shell.plan.evaluator import Evaluator

# Without the quotes, `[ -n $d ]` holds for an empty variable too.
_CHECK = re.compile(
    r"""(?P<negated>! )?(?:-(?P<test>[nzdef]) )?(?P<quote>"?)\$\{?(?P<name>\w+)(?::?-)?\}?"?"""
    r"""(?: (?P<comparison>[!=]?=) (?:""|''))?"""
)


def refined(evaluator: Evaluator, words: Sequence[tree.Word], state: State, *, splits: bool) -> Outcome:
    """The states after a test of these words."""
    check = _CHECK.fullmatch(" ".join(word.raw for word in words))
    if not check or (splits and not check["quote"]) or not check["name"].isidentifier():
        return state, state
    if any(evaluator.lookup(state, check["name"])):
        return state, state
    filled = state.assign(check["name"], evaluator.unreached())
    tests_empty = check["test"] == "z" or check["comparison"] in ("=", "==")
    return (state, filled) if bool(check["negated"]) != tests_empty else (filled, state)
