"""Put one event to the rules as a dry run, and say what each made of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import msgspec
import trio

from captain_hook.catalog import ANY_MCP_TOOL, ConditionStep
from captain_hook.shell.plan import Kind, Run, evaluate
from captain_hook.tools import ALIASES
from capthook.claude.payloads import Payload
from capthook.insight.inventory import Inventory, Listed, take_inventory
from capthook.packs.discovery import awake
from capthook.paths import Paths
from capthook.supervisor import fires
from capthook.supervisor.ballot import Ballot
from capthook.supervisor.calls import Call, Decision, Outcome
from capthook.supervisor.engine import Engine, open_engine
from capthook.supervisor.journal import subject_of
from capthook.supervisor.routing import may_run, mcp_segment, spelling_of

Answer = Literal["deny", "ask", "rewrite", "allow", "none"]
ANSWERS: dict[str, Answer] = {"block": "deny", "ask": "ask", "rewrite": "rewrite", "allow": "allow"}
SWITCHED_OFF = "it is switched off"
Outcomes = dict[tuple[str, str], Outcome]


class Program(msgspec.Struct, frozen=True):
    """One program that the line may run."""

    argv: list[str]
    # The words that only running the line would tell.
    unknown: list[str]
    redirects: list[str]
    wrappers: tuple[str, ...]
    directory: str
    remote: bool


class Reading(msgspec.Struct, frozen=True):
    command: str
    programs: list[Program]
    unreadable: str | None


class RuleAccount(msgspec.Struct, kw_only=True):
    pack: str
    id: str
    name: str
    source: str
    # A verdict, "error", "quiet" (it said nothing), "unsure" (it had no model) or "skipped" (it did not run).
    result: str
    # What decided that.
    why: str
    steps: tuple[ConditionStep, ...] = ()
    message: str | None = None
    # The reply holds its result or, if it runs `later`, the next reply would.
    carried: bool = False
    later: bool = False
    off: bool = False
    milliseconds: float = 0


class PackTime(msgspec.Struct, frozen=True):
    id: str
    # None if no rule of the pack could fire, so that it was not woken.
    milliseconds: float | None


class Explanation(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    decision: Answer
    # The reason of a refusal or a question; otherwise, advice for the agent.
    message: str | None
    context: str | None
    updated_input: dict[str, Any] | None
    for_user: list[str]
    event: str
    tool: str | None
    subject: str | None
    cwd: Path
    reading: Reading | None
    rules: list[RuleAccount]
    packs: list[PackTime]


async def explain(
    payload: Payload, project: Path, paths: Paths, env: Mapping[str, str], allow_models: bool
) -> tuple[Explanation, Inventory]:
    async with open_engine(paths, env) as engine:
        inventory = await take_inventory(engine, project)
        session = await engine.sessions.open(payload.session_id, project)
        call = replace(payload.call(session, env, trio.current_time()), dry_run=True)
        # A trace wakes more rules than a live call does, and meets cold workers. So it gives only the
        # conditions. The verdict and the times come from a second run, which is routed like a live one.
        traced = await _trace(engine, inventory, replace(call, trace=True))
        call = replace(call, allow_models=allow_models)
        decision = await engine.decide(call)
        paused = engine.switches.pause_notice() is not None
        stopped = paused or (decision.verdict == "block" and call.event == "PreToolUse")
        later = [] if stopped else await _poll(engine, inventory, call, after_reply=True)
    witness = _Witness(call, decision, traced, later, paused)
    reading = _read(call.command, call) if call.tool == "Bash" and call.command is not None else None
    explanation = Explanation(
        decision=ANSWERS.get(decision.verdict, "none"),
        message=decision.message,
        context=decision.context,
        updated_input=decision.updated_input,
        for_user=[*decision.for_user, *(note.for_user for note in session.notes if note.for_user)],
        event=call.event,
        tool=call.tool,
        subject=subject_of(call),
        cwd=call.cwd,
        reading=reading,
        rules=[witness.account(listed, inventory) for listed in inventory.rules],
        packs=[PackTime(pack.id, decision.pack_milliseconds.get(pack.id)) for pack in inventory.loaded],
    )
    return explanation, inventory


async def _trace(engine: Engine, inventory: Inventory, call: Call) -> list[Outcome]:
    engine.broker.observe(call)
    before = await _poll(engine, inventory, call, after_reply=False)
    return [*before, *await _poll(engine, inventory, call, after_reply=True)]


async def _poll(engine: Engine, inventory: Inventory, call: Call, *, after_reply: bool) -> list[Outcome]:
    muted = engine.switches.muted(inventory.project)
    ballot = Ballot(call, engine.pool, engine.broker, muted, after_reply=after_reply)
    if ballot.open(awake(inventory.active, inventory.project, call.cwd)):
        await ballot.wait()
    return ballot.outcomes


class _Witness:
    def __init__(
        self, call: Call, decision: Decision, traced: list[Outcome], later: list[Outcome], paused: bool
    ) -> None:
        self._call = call
        self._paused = paused
        self._traced = _by_rule(traced)
        self._rechecked = _by_rule(decision.rechecked)
        self._spoke = _by_rule([*decision.outcomes, *later, *decision.rechecked])
        self._carried = [
            *decision.carried,
            *decision.rechecked,
            *(o for o in later if o.rule.timing == "later"),
        ]

    def account(self, listed: Listed, inventory: Inventory) -> RuleAccount:
        traced, spoke = self._traced.get(listed.key), self._spoke.get(listed.key)
        if spoke:
            result, why = self._spoken(listed, spoke, traced)
        elif traced and not self._paused:
            result, why = self._quiet(listed, traced)
        else:
            result, why = "skipped", self._why_skipped(listed, inventory)
        said = spoke and spoke.result
        return RuleAccount(
            pack=listed.pack.id,
            id=listed.rule.id,
            name=listed.name,
            source=listed.source,
            result=result,
            why=why,
            steps=traced.steps if traced else (),
            message=(said.message or said.note) if said else None,
            carried=bool(said) and spoke in self._carried,
            later=listed.rule.timing != "now",
            off=listed.off,
            milliseconds=round(timed.milliseconds, 3) if (timed := spoke or traced) else 0,
        )

    def _spoken(self, listed: Listed, spoke: Outcome, traced: Outcome | None) -> tuple[str, str]:
        if spoke.result is None and spoke.error:
            return "error", spoke.error
        if spoke.result is None:
            return "quiet", "its result was dropped, since its pack may not approve or rewrite"
        if listed.key in self._rechecked:
            return spoke.result.verdict, "it objects to the call as it was rewritten"
        reasons = [_worded(step) for step in traced.steps] if traced else []
        reasons += [] if listed.rule.fixed_text else ["its handler decided"]
        return spoke.result.verdict, spoke.error or "; ".join(reasons) or "it has no conditions"

    def _quiet(self, listed: Listed, traced: Outcome) -> tuple[str, str]:
        if traced.steps and _silences(last := traced.steps[-1]):
            return "quiet", _worded(last)
        if traced.result and not may_run(listed.rule, spelling_of(self._call)):
            return "quiet", f"it would fire, but is woken only by lines with {_listing(listed.rule.programs)}"
        if traced.result and listed.rule.timing != "now":
            return "quiet", "it runs after the reply, and not for a call that is refused"
        if listed.rule.uses_model and not self._call.allow_models:
            return "unsure", "it may ask a model, which takes --models"
        return "quiet", "its handler returned nothing"

    def _why_skipped(self, listed: Listed, inventory: Inventory) -> str:
        call, rule = self._call, listed.rule
        if call.event not in rule.events:
            return f"it listens to {_listing(rule.events)}, not {call.event}"
        names = {call.tool, segment := mcp_segment(call.tool), segment and ANY_MCP_TOOL}
        if call.tool and rule.tools is not None and names.isdisjoint(rule.tools):
            tools = tuple(name for name in rule.tools if name not in ALIASES)
            return f"it listens to the tool {_listing(tools)}, not {call.tool}"
        if self._paused or listed.off:
            return "capthook is paused" if self._paused else SWITCHED_OFF
        if listed.pack not in awake(inventory.active, inventory.project, call.cwd):
            return "its pack is dormant in this repository"
        if fires.is_spent(call, listed.pack.id, rule):
            return f"this session has used up its max_fires={rule.max_fires}"
        return "the call was settled before it answered"


def _by_rule(outcomes: list[Outcome]) -> Outcomes:
    return {(outcome.pack.id, outcome.rule.id): outcome for outcome in outcomes}


def _silences(step: ConditionStep) -> bool:
    return step.held != (step.clause == "only_if")


def _worded(step: ConditionStep) -> str:
    if step.clause == "option":
        return _OPTIONS.get(step.condition, step.condition)
    return f"{step.clause} {step.condition} is {'true' if step.held else 'false'}"


_OPTIONS = {
    "respect_gitignore": ".gitignore lists the file, and respect_gitignore is on",
    "skip_planning_agents": "this is a planning agent, and skip_planning_agents is on",
}


def _listing(names: tuple[str, ...] | None) -> str:
    return " or ".join(names or ()) or "nothing"


def _read(command: str, call: Call) -> Reading:
    plan = evaluate(command, call.cwd, call.env)
    return Reading(command, [_program(run) for run in (*plan.runs, *plan.remote_runs)], plan.unreadable)


def _program(run: Run) -> Program:
    return Program(
        argv=[str(value) for value in run.argv],
        unknown=[str(value) for value in run.argv if value.kind not in (Kind.KNOWN, Kind.GLOB)],
        redirects=[f"{each.fd or ''}{each.op}{each.target}" for each in run.redirects],
        wrappers=run.wrappers,
        directory=str(run.directory),
        remote=run.remote,
    )
