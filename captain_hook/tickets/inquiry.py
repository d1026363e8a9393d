"""The action that a ticket is wanted for, and the evidence that a rule's conditions find for it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Proposal:
    """`place` says where the action happens, and `payload` exactly what it is."""

    place: Mapping[str, Any]
    payload: Mapping[str, Any] = field(default_factory=dict)
    summary: str = ""

    @property
    def names(self) -> dict[str, str]:
        """The place, as it is stored."""
        return {key: str(value) for key, value in self.place.items()}

    @property
    def fingerprint(self) -> str:
        """Equal for identical proposals, however they are summed up."""
        return digest([self.names, dict(self.payload)])


@dataclass(frozen=True)
class Evidence:
    """Something that the user said or decided. `source` tells it from a later one in the same words."""

    source: str
    text: str
    standing: bool = False


@dataclass
class Inquiry:
    proposal: Proposal
    found: list[Evidence] = field(default_factory=list)


_CURRENT: ContextVar[Inquiry] = ContextVar("inquiry")


@contextmanager
def inquiring(proposal: Proposal) -> Iterator[Inquiry]:
    """Conditions take only the event, so that `And` and `Or` can hold them. They find the rest here."""
    token = _CURRENT.set(Inquiry(proposal))
    try:
        yield _CURRENT.get()
    finally:
        _CURRENT.reset(token)


def current() -> Inquiry:
    if (inquiry := _CURRENT.get(None)) is None:
        raise TypeError("a condition from captain_hook.tickets belongs in a Rule of Tickets(...)")
    return inquiry


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]
