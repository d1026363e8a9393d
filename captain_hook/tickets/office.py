"""Use a live ticket, or make one from the first rule that holds."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from captain_hook.history.view import open_history
from captain_hook.host import ask
from captain_hook.host.tickets import Grant, Granted, UseTicket
from captain_hook.registry import check_condition, refuse
from captain_hook.tickets.conditions import as_conditions
from captain_hook.tickets.inquiry import Evidence, Proposal, inquiring
from captain_hook.types import TCondition

if TYPE_CHECKING:
    from captain_hook.events import BaseHookEvent

    Action = Callable[[BaseHookEvent], Proposal]

EVIDENCE_CHARACTERS = 2000


class Reach(enum.Enum):
    """What a ticket covers: one use for the identical proposal, or anything at its place."""

    ONCE = "once"
    PLACE = "place"


@dataclass(frozen=True)
class Rule:
    """One way for the user to authorise an action. `when` is a condition, or a list that must all hold."""

    name: str
    when: TCondition | Sequence[TCondition]

    def __post_init__(self) -> None:
        if not as_conditions(self.when):
            refuse(f"the ticket rule {self.name!r} has no condition, so it would lift every block")
        for condition in as_conditions(self.when):
            check_condition(condition)


@dataclass(frozen=True)
class Denied:
    """No ticket covers the action. It is false. `message` is for the agent, and `detail` says why."""

    message: str
    detail: str

    def __bool__(self) -> Literal[False]:
        return False


@dataclass(frozen=True)
class Tickets:
    """One kind of action that the user can authorise. `place` names the keys of its proposals' places.

    For `retry` after a `ONCE` ticket is spent, it also covers the identical proposal.
    """

    kind: str
    place: Sequence[str]
    reach: Reach
    rules: Sequence[Rule]
    deny: str
    action: Action | None = None
    ttl: timedelta = timedelta(days=7)
    retry: timedelta = timedelta()

    def __post_init__(self) -> None:
        if isinstance(self.place, str):
            refuse(f"place takes a tuple of key names: write place=({self.place!r},)")
        if not isinstance(self.reach, Reach):
            refuse(f"reach is Reach.ONCE or Reach.PLACE, not {self.reach!r}")
        if not all(isinstance(rule, Rule) for rule in self.rules):
            refuse("rules takes a list of Rule(name, when)")
        if not (isinstance(self.ttl, timedelta) and isinstance(self.retry, timedelta)):
            refuse("ttl and retry take a timedelta")

    def check(self, evt: BaseHookEvent, action: Action | Proposal | None = None) -> Granted | Denied:
        """A true `Granted` if the user has authorised the action. Any error denies."""
        try:
            return self._check(evt, self._proposal(evt, action or self.action))
        except Exception as error:
            return Denied(self.deny, f"{type(error).__name__}: {error}")

    def _proposal(self, evt: BaseHookEvent, action: Action | Proposal | None) -> Proposal:
        if action is None:
            raise TypeError("give `action` to Tickets(...) or to check(...)")
        proposal = action if isinstance(action, Proposal) else action(evt)
        if set(proposal.place) != set(self.place):
            raise ValueError(f"the place has the keys {sorted(proposal.place)}, not {sorted(self.place)}")
        return proposal

    def _check(self, evt: BaseHookEvent, proposal: Proposal) -> Granted | Denied:
        request = UseTicket(self.kind, proposal.names, proposal.fingerprint, proposal.summary)
        if isinstance(answer := ask(request), Granted):
            return answer
        reasons = []
        for rule in self.rules:
            try:
                grant = self._grant(evt, rule, proposal)
            except Exception as error:
                # A failed look-up authorises nothing, but the user may have spoken elsewhere.
                reasons.append(f"{rule.name}: {type(error).__name__}: {error}")
                continue
            if grant is None:
                reasons.append(f"{rule.name}: does not hold")
            elif isinstance(answer := ask(replace(request, grant=grant)), Granted):
                return answer
            else:
                reasons.append(f"{rule.name}: {answer.reason}")
        return Denied(self.deny, "; ".join(reasons))

    def _grant(self, evt: BaseHookEvent, rule: Rule, proposal: Proposal) -> Grant | None:
        with inquiring(proposal) as inquiry:
            if not all(condition.check(evt) for condition in as_conditions(rule.when)):
                return None
        found = inquiry.found or [_this_turn(rule)]
        return Grant(
            rule.name,
            source=" ".join(each.source for each in found),
            evidence="\n\n".join(each.text for each in found)[:EVIDENCE_CHARACTERS],
            standing=all(each.standing for each in found),
            reach=self.reach.value,
            seconds=self.ttl.total_seconds(),
            retry_seconds=self.retry.total_seconds(),
        )


def _this_turn(rule: Rule) -> Evidence:
    """Ordinary conditions cite nothing, so they count once for each prompt."""
    turn = open_history(root=True, if_held=True).span.head.turn_start
    return Evidence(f"turn:{turn}", f"The rule {rule.name} held.")
