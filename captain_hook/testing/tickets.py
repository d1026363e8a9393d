"""The tickets of one inline test: those that its `Input` lists, and any that its rules make."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from typing import Any

from captain_hook.host.tickets import Granted, Ticket, Uncovered, UseTicket

FIXTURE_ID = "0" * 12


def use_ticket(places: Iterable[Mapping[str, Any]], request: UseTicket) -> Granted | Uncovered:
    held = request.place in [{key: str(value) for key, value in place.items()} for place in places]
    grant = request.grant
    if not (held or grant):
        return Uncovered("no live ticket covers it")
    reach, rule, evidence = (grant.reach, grant.rule, grant.evidence) if grant else ("place", "fixture", "")
    ticket = Ticket(
        FIXTURE_ID, request.kind, request.place, reach, rule, evidence, "fixture", time.time() + 60
    )
    return Granted(ticket, minted=not held)
