"""Requests for a pack's own stored state. None needs a capability."""

from typing import ClassVar, Literal

from captain_hook.host import Request

Scope = Literal["session", "project", "global"]


class LoadState(Request[bytes | None], frozen=True):
    scope: Scope
    key: str


class SaveState(Request[None], frozen=True):
    """Store `value`, or delete the key when it is None."""

    scope: Scope
    key: str
    value: bytes | None


class TryLockState(Request[bool], frozen=True):
    """Take the key's lock if it is free. A lock ends with the event at the latest."""

    scope: Scope
    key: str


class LockState(Request[None], frozen=True):
    """Wait for the key's lock."""

    parks: ClassVar[bool] = True
    scope: Scope
    key: str


class UnlockState(Request[None], frozen=True):
    scope: Scope
    key: str


class MarkSeen(Request[list[str]], frozen=True):
    """Mark keys as seen in this session, atomically. Replies with those that were new."""

    scope: str
    keys: list[str]


class RecordFire(Request[None], frozen=True):
    """Set the `fired_this_turn` mark, which the user's next prompt clears."""


class FiredThisTurn(Request[bool], frozen=True):
    """Whether the mark is set. Rules that block pass `own_only`, so that no other pack can quiet them."""

    own_only: bool = False
