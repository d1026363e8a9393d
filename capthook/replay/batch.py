"""Put a run of one agent's events to every pack at once, and get what one event at a time would have given.

Each worker goes through its share in order, at its own pace. Packs depend on each other in three ways: a
fire is spent only if no other pack outranks it, `later` rules skip a blocked call, and `fired_this_turn` is
shared. Where one of these matters, a worker waits until all earlier steps are settled. The worker that is
furthest behind never waits, so none waits for ever.

Security: a worker's frames are untrusted. One that does not fit its share is a `ProtocolError`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import trio

from capthook.capabilities.service import Asker
from capthook.capabilities.vocabulary import Cap
from capthook.replay.memory import Memory
from capthook.replay.past import Instant
from capthook.sandbox import frames
from capthook.sandbox.frames import ProtocolError, Reached, Recent, Replay, Ruled, Standing
from capthook.supervisor import fires
from capthook.supervisor.ballot import Ballot, Share
from capthook.supervisor.calls import Outcome
from capthook.supervisor.crew import Crew, PackFault
from capthook.supervisor.jobs import Job, Report
from capthook.supervisor.merge import merge

STEP_SECONDS = 600
# After this many crashes and hangs, a pack takes no further part.
FAULTS_PER_PACK = 4


class PostalBallot(Ballot):
    """Routed and counted as any other, but sent with the rest of its batch."""

    def _send(self, share: Share) -> None:
        pass

    def order_for(self, share: Share) -> frames.Evaluate:
        call, rules = self.call, tuple(index for index, _ in share.route)
        mapping = self._mapping_for(share.crew.pack)
        return frames.Evaluate(
            0, call.event, call.encoded, rules, b"", str(call.cwd), 0, *mapping, replayed=True
        )


@dataclass(eq=False)
class Step:
    """One event's rules that answer at once, or its `later` ones."""

    ballot: PostalBallot
    instant: Instant
    is_later: bool
    # Grows through a session.
    number: int
    # For the `later` rules of a call that is yet to run, the step that may block it.
    unless: Step | None = None
    is_blocked: bool = False


@dataclass(eq=False)
class Stint:
    """One pack's steps in a batch."""

    crew: Crew
    shares: list[tuple[Step, Share]] = field(default_factory=list)
    done: int = 0

    @property
    def next_number(self) -> float:
        return self.shares[self.done][0].number if self.done < len(self.shares) else math.inf


class Batch:
    def __init__(self, steps: list[Step], memory: Memory, faults: dict[str, int], patience: float) -> None:
        """`faults` counts each pack's crashes and hangs, in this batch and those before."""
        self._steps = steps
        self._memory = memory
        self._faults = faults
        self._patience = patience
        self._settled = 0
        self._moved_on = trio.lowlevel.ParkingLot()
        self._stints: dict[Crew, Stint] = {}
        for step in steps:
            for share in step.ballot.shares:
                stint = self._stints.get(share.crew) or self._stints.setdefault(share.crew, Stint(share.crew))
                stint.shares.append((step, share))

    async def run(self, recent: Recent) -> None:
        async with trio.open_nursery() as nursery:
            for stint in self._stints.values():
                nursery.start_soon(self._see_through, stint, recent)

    async def until(self, step: Step) -> None:
        """Wait until every step before this one is settled."""
        while self._frontier() < step.number:
            await self._moved_on.park()

    async def standing(self, step: Step, pack_id: str) -> Standing:
        await self.until(step)
        rules = next(
            crew.routes.loaded.rules for crew in self._stints if crew.routes and crew.pack.id == pack_id
        )
        spent = (index for index, rule in enumerate(rules) if fires.is_spent(step.ballot.call, pack_id, rule))
        return Standing(frozenset(spent), bool(step.unless and step.unless.is_blocked))

    def move_on(self, stint: Stint, done: int) -> None:
        stint.done = done
        frontier = self._frontier()
        while self._settled < len(self._steps) and self._steps[self._settled].number < frontier:
            _settle(self._steps[self._settled])
            self._settled += 1
        self._moved_on.unpark_all()

    def _frontier(self) -> float:
        return min(stint.next_number for stint in self._stints.values())

    async def _see_through(self, stint: Stint, recent: Recent) -> None:
        pack = stint.crew.pack
        while stint.done < len(stint.shares):
            faults = self._faults.get(pack.id, 0)
            try:
                if faults >= FAULTS_PER_PACK:
                    raise PackFault("kept failing, and was left out of the rest")
                # After a fault it reports every step, so that the next one can be laid at the right door.
                fault = await self._send(stint, recent, step_by_step=faults > 0)
            except PackFault as error:
                return self._give_up(stint, len(stint.shares), str(error))
            if fault:
                self._faults[pack.id] = faults + 1
                self._give_up(stint, stint.done + bool(faults), fault)
        return None

    async def _send(self, stint: Stint, recent: Recent, *, step_by_step: bool) -> str | None:
        crew, remaining = stint.crew, stint.shares[stint.done :]
        call, reads_history = remaining[0][0].ballot.call, crew.pack.held.holds(Cap.TRANSCRIPT)
        steps = [
            frames.Step(step.ballot.order_for(share), step.instant.head * reads_history, bool(step.unless))
            for step, share in remaining
        ]
        worker, job = await crew.acquire(call), _ReplayJob(self, stint, self._patience)
        env, stored = crew.environment.of(call.env), self._memory.portable(crew.pack.id)
        order = Replay(job.id, steps, env, recent if reads_history else None, stored, step_by_step)
        worker.start(job, order)
        await job.ended.wait()
        return job.fault

    def _give_up(self, stint: Stint, done: int, fault: str) -> None:
        for _, share in stint.shares[stint.done : done]:
            share.fault = fault
        self.move_on(stint, done)


class _ReplayJob(Job):
    def __init__(self, batch: Batch, stint: Stint, patience: float) -> None:
        self._batch = batch
        self._stint = stint
        self._first = stint.done
        super().__init__(self._next_asker(), patience)

    def receive(self, frame: Report) -> None:
        stint = self._stint
        if not (isinstance(frame, Reached) and stint.done < self._first + frame.step <= len(stint.shares)):
            return super().receive(frame)
        for position, ruled in frame.said:
            if not stint.done <= self._first + position < self._first + frame.step:
                raise ProtocolError("a result for another step")
            _count(*stint.shares[self._first + position], ruled)
        self._batch.move_on(stint, self._first + frame.step)
        if stint.done == len(stint.shares):
            return self.end()
        self.asker.cleanup.close()
        self.asker, self.requests = self._next_asker(), 0
        return None

    def _next_asker(self) -> Asker:
        call = self._stint.shares[self._stint.done][0].ballot.call
        call.deadline = trio.current_time() + STEP_SECONDS
        return Asker(self._stint.crew.pack, call)


def _count(step: Step, share: Share, ruled: Ruled) -> None:
    silent = dict(share.route)
    if (rule := silent.pop(ruled.rule, None)) is None:
        raise ProtocolError("a result that it was not asked for")
    share.route = list(silent.items())
    outcome = Outcome(share.crew.pack, rule, ruled.result, ruled.error, consulted=ruled.consulted)
    step.ballot.count(share, ruled.rule, outcome, crashed=ruled.crashed)


def _settle(step: Step) -> None:
    call, outcomes = step.ballot.call, step.ballot.outcomes
    if not outcomes:
        return
    decision = merge(outcomes, call.abilities.verdicts)
    step.is_blocked = decision.verdict == "block"
    for outcome in outcomes if step.is_later else decision.carried:
        call.session.fires[outcome.pack.id, outcome.rule.id, call.agent_id] += bool(outcome.result)
