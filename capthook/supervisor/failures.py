"""What a pack's failure does to a decision, and what the user is told of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from captain_hook.host import CapabilityError
from capthook.config import Config
from capthook.packs.pack import ActivePacks, Pack
from capthook.supervisor.ballot import Ballot
from capthook.supervisor.calls import Call, Decision, Outcome
from capthook.supervisor.pool import Pool
from capthook.text import printable, shorten

LOAD_FAILURES_SHOWN = 3
TEXT_LIMIT = 600


@dataclass
class Trouble:
    # A pack crashed or hung on this call: (pack id, sentence).
    faults: list[tuple[str, str]] = field(default_factory=list)
    # A pack is malformed or does not load, whatever the call.
    problems: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.faults or self.problems)


def faults_of(ballot: Ballot) -> list[tuple[str, str]]:
    return [
        (share.crew.pack.id, _sentence(f"{share.crew.pack.id} {share.fault}"))
        for share in ballot.shares
        if share.fault
    ]


def trouble_of(ballot: Ballot, active: ActivePacks, packs: Sequence[Pack], pool: Pool) -> Trouble:
    trouble = Trouble(faults_of(ballot), list(active.problems))
    trouble.problems += [_sentence(f"{s.crew.pack.id} {s.problem}", "") for s in ballot.shares if s.problem]
    for pack in packs:
        routes = pool.crew(pack, ballot.call.session.project).routes
        for failure in routes.loaded.failures[:LOAD_FAILURES_SHOWN] if routes else ():
            place = failure.file if failure.line is None else f"{failure.file}:{failure.line}"
            text = _sentence(f"{pack.id}: {place} does not load: {failure.message}")
            if pack.kind == "builtin":
                trouble.faults.append((pack.id, text))
            else:
                trouble.problems.append(
                    f"{text} Its rules are off, and no call is approved, until it is fixed."
                )
    return trouble


def apply_trouble(call: Call, decision: Decision, trouble: Trouble, config: Config) -> None:
    faults = [text for _, text in trouble.faults]
    decision.faults = [*faults, *trouble.problems]
    decision.for_user += trouble.problems
    if not faults:
        return
    if call.abilities.guards and config.on_failure != "allow" and decision.verdict != "block":
        reason = " ".join(
            [*faults, "So this call was not fully checked. If it recurs, run `capthook doctor`."]
        )
        if decision.verdict == "ask":
            reason = f"{decision.message}\n\n{reason}"
        else:
            decision.context = decision.message
            decision.carried = [outcome for outcome in decision.carried if not _rewrites(outcome)]
            decision.updated_input = None
        decision.verdict, decision.message = "ask" if config.on_failure == "ask" else "block", reason
    else:
        decision.for_user += [
            f"{text} Its rules did not all run. If it recurs, run `capthook doctor`." for text in faults
        ]


def report_errors(call: Call, outcomes: Sequence[Outcome]) -> None:
    for outcome in outcomes:
        # The broker has reported a refusal already, with its remedy.
        if outcome.error and not outcome.error.startswith(CapabilityError.__name__):
            rule, pack = outcome.rule, outcome.pack.id
            text = _sentence(
                f"the rule `{rule.id}` of {pack} ({rule.file}:{rule.line}) failed: {outcome.error}"
            )
            call.session.tell_once(
                f"{text} It gave no result; the pack's other rules still run.",
                f"{pack} {rule.id}",
                source=pack,
            )


def _rewrites(outcome: Outcome) -> bool:
    return outcome.result is not None and outcome.result.verdict == "rewrite"


def _sentence(text: str, end: str = ".") -> str:
    words = printable(shorten(text, TEXT_LIMIT)).rstrip(".")
    return f"capthook: {words}{'' if words.endswith('?') else end}"
