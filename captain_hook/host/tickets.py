"""Requests about tickets. They need no capability: a pack's tickets lift only its own blocks."""

from typing import Literal

import msgspec

from captain_hook.host import Request


class Ticket(msgspec.Struct, frozen=True):
    """A record that the user authorised something. `tree` is the root session; times are Unix times."""

    id: str
    kind: str
    place: dict[str, str]
    reach: Literal["once", "place"]
    rule: str
    evidence: str
    tree: str
    expires_at: float


class Grant(msgspec.Struct, frozen=True):
    """Why a ticket may be made. `source` tells one prompt, answer or ruling from another."""

    rule: str
    source: str
    evidence: str
    # A ruling holds again and again, and is asked for each time. A prompt or an answer is used up.
    standing: bool
    reach: Literal["once", "place"]
    seconds: float
    retry_seconds: float


class Granted(msgspec.Struct, frozen=True, tag=True):
    """A ticket covers the call. `minted` is whether it was made just now."""

    ticket: Ticket
    minted: bool


class Uncovered(msgspec.Struct, frozen=True, tag=True):
    reason: str


class UseTicket(Request[Granted | Uncovered], frozen=True):
    """Reserve a ticket for this call. It is spent only if the call is let through."""

    kind: str
    place: dict[str, str]
    fingerprint: str
    summary: str
    grant: Grant | None = None


class SessionBegan(Request[float], frozen=True):
    """The Unix time of the session's first event."""
