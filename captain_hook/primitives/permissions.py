"""Rules that answer for the user whether a tool may run."""

from __future__ import annotations

from typing import Unpack

from captain_hook.app import register_fixed
from captain_hook.registry import Options, register
from captain_hook.types import PERMISSION_EVENTS, Event


def approve(label: str, *, events: Event = PERMISSION_EVENTS, **options: Unpack[Options]) -> None:
    """Let matching calls run without a prompt. With no conditions that is every call. Needs `approve`."""
    register(events, lambda evt: evt.allow(), name="approve", identity=label, **options)


def deny(reason: str, *, events: Event = PERMISSION_EVENTS, **options: Unpack[Options]) -> None:
    """Refuse matching calls with `reason`, whether or not they would have prompted."""
    register_fixed(events, reason, name="deny", block=True, **options)
