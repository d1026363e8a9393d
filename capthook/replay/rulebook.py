"""One set of packs in an engine of its own, which says what its rules make of each past event."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import trio

from captain_hook.catalog import RuleInfo
from capthook.claude.payloads import Payload
from capthook.insight.inventory import load_packs
from capthook.packs.discovery import awake
from capthook.packs.pack import ActivePacks, Pack
from capthook.packs.trial import describe_failure
from capthook.paths import Paths
from capthook.replay.past import Past
from capthook.replay.stand_ins import Memory, StandIns
from capthook.sandbox.frames import Loaded
from capthook.supervisor import failures
from capthook.supervisor.ballot import Ballot
from capthook.supervisor.calls import Call, Decision, Outcome, Session, Verdict
from capthook.supervisor.engine import Engine, open_engine
from capthook.supervisor.switches import Switches

NOTICES_KEPT = 20
_session_numbers = itertools.count()


@dataclass
class Ruling:
    """What the rules made of one event."""

    verdict: Verdict = "none"
    # The results that would have counted, a block behind another block among them.
    fired: list[Outcome] = field(default_factory=list)
    # Rules that gave no result after they raised, or consulted something that no transcript records.
    doubtful: list[Outcome] = field(default_factory=list)
    # Why packs gave no full answer.
    faults: list[str] = field(default_factory=list)


class _StandingSwitches(Switches):
    """The user's switches as the replay began, and more rules left out. A pause is for live sessions."""

    def __init__(self, paths: Paths, project: Path) -> None:
        super().__init__(paths)
        super().refresh()
        self.is_off = super().muted(project)
        self.left_out: set[tuple[str, str]] = set()

    def refresh(self) -> None:
        pass

    def pause_notice(self) -> None:
        return None

    def muted(self, project: Path) -> Callable[[str, str], bool]:
        return lambda pack, rule: (pack, rule) in self.left_out


class Rulebook:
    def __init__(self, engine: Engine, active: ActivePacks, project: Path, *, models: bool) -> None:
        # The rules that take part, and those left out because they ask a model, by pack and id.
        self.rules: dict[tuple[str, str], RuleInfo] = {}
        self.model_rules: dict[tuple[str, str], RuleInfo] = {}
        self.load_failures: list[tuple[str, str]] = []
        # What a live session's user would have been told.
        self.notices: dict[str, None] = {}
        self._engine = engine
        self._active = replace(active, problems=(), notices=())
        self._project = project
        self._models = models
        self._stand_ins = StandIns(engine.broker)
        self._switches = engine.switches = _StandingSwitches(engine.context.paths, project)
        self._heard: dict[str, set[str]] = {"now": set(), "later": set()}

    async def load(self) -> None:
        for pack, loaded in (await load_packs(self._engine, self._active.packs, self._project)).items():
            self._enrol(pack, loaded)

    def listens_to(self, event: str) -> bool:
        return event in self._heard["now"] or event in self._heard["later"]

    @contextlib.contextmanager
    def session(self, past: Past) -> Iterator[Session]:
        # Not the recorded id, under which the store may hold tickets.
        session = Session(f"replay-{next(_session_numbers)}", self._project)
        self._stand_ins.memories[session] = Memory(past)
        try:
            yield session
        finally:
            self._keep_notices(session)
            del self._stand_ins.memories[session]
            self._engine.broker.forget(session)

    async def judge(self, payload: Payload, session: Session, env: Mapping[str, str]) -> Ruling:
        call = payload.call(session, env, trio.current_time())
        call.dry_run, call.replayed, call.allow_models = True, True, self._models
        # Notices wait in the session, apart from what rules tell the user.
        call.abilities = replace(call.abilities, tells_user=False)
        self._stand_ins.memories[session].begin(call)
        ruling = Ruling()
        if call.event in self._heard["now"]:
            self._count(call, await self._engine.decide(call, self._active), ruling)
        if call.event in self._heard["later"] and (ruling.verdict, call.event) != ("block", "PreToolUse"):
            self._count(call, await self._after_reply(call), ruling)
        return ruling

    def _keep_notices(self, session: Session) -> None:
        for note in session.notes:
            # A rule's errors are counted from its outcomes.
            is_news = note.for_user and not note.for_user.startswith("capthook: the rule `")
            if is_news and len(self.notices) < NOTICES_KEPT:
                self.notices[str(note.for_user).removeprefix("capthook: ")] = None

    def _enrol(self, pack: Pack, loaded: Loaded) -> None:
        self.load_failures += [(pack.id, describe_failure(failure)) for failure in loaded.failures]
        if not loaded.rules:
            self._active = replace(self._active, packs=tuple(p for p in self._active.packs if p is not pack))
        for rule in loaded.rules:
            key = pack.id, rule.id
            if rule.timing == "async" or self._switches.is_off(*key):
                self._switches.left_out.add(key)
            elif rule.uses_model and not self._models:
                self._switches.left_out.add(key)
                self.model_rules[key] = rule
            else:
                self.rules[key] = rule
                self._heard[rule.timing].update(rule.events)

    async def _after_reply(self, call: Call) -> Decision:
        engine, muted = self._engine, self._switches.muted(self._project)
        ballot = Ballot(call, engine.pool, engine.broker, muted, after_reply=True)
        if not ballot.open(awake(self._active, self._project, call.cwd)):
            return Decision()
        await ballot.wait()
        outcomes, faults = ballot.outcomes, [text for _, text in failures.faults_of(ballot)]
        noted = [outcome for outcome in outcomes if outcome.result]
        return Decision("warn" if noted else "none", outcomes=outcomes, carried=noted, faults=faults)

    def _count(self, call: Call, decision: Decision, ruling: Ruling) -> None:
        ruling.faults += [text for text in decision.faults if " does not load: " not in text]
        if not decision.outcomes:
            return
        for outcome in decision.carried:
            call.session.fires[outcome.pack.id, outcome.rule.id, call.agent_id] += 1
        for outcome in (*decision.outcomes, *decision.rechecked):
            if outcome.result is None:
                ruling.doubtful += [outcome] if outcome.error or outcome.consulted else []
            elif outcome in decision.carried or outcome.result.verdict == decision.verdict != "rewrite":
                ruling.fired.append(outcome)
        if ruling.fired and ruling.verdict == "none":
            ruling.verdict = decision.verdict


@contextlib.asynccontextmanager
async def open_rulebook(
    paths: Paths, environ: Mapping[str, str], active: ActivePacks, project: Path, *, models: bool
) -> AsyncIterator[Rulebook]:
    async with open_engine(paths, environ) as engine:
        rulebook = Rulebook(engine, active, project, models=models)
        await rulebook.load()
        yield rulebook
