"""The mark that keeps several rules from piling onto one turn."""

from __future__ import annotations

from typing import TYPE_CHECKING

from captain_hook.host import ask
from captain_hook.host.state import FiredThisTurn, RecordFire

if TYPE_CHECKING:
    from captain_hook.events import BaseHookEvent


def record_fire(evt: BaseHookEvent) -> None:
    """Mark this turn as one in which a rule has spoken. The user's next prompt clears the mark."""
    ask(RecordFire())


def fired_this_turn(evt: BaseHookEvent, own_only: bool = False) -> bool:
    """Whether a rule of any pack, or with `own_only` of this pack, has marked this turn."""
    return ask(FiredThisTurn(own_only))
