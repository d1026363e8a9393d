"""Answer replayed rules from the past session and from memory, in place of the live services.

Security: as for those services. A request names no session, and history still takes `transcript`.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, get_args

from captain_hook.host import HostError, history, processes, state
from capthook.capabilities.service import Asker, Refused, Verb
from capthook.capabilities.vocabulary import Cap, Capability
from capthook.replay.batch import Batch, Step
from capthook.replay.memory import Memory
from capthook.sandbox.frames import AwaitEarlierSteps, Standing
from capthook.supervisor.calls import Call
from capthook.supervisor.history.reading import Query


class StandIns:
    def __init__(self) -> None:
        self.memory = Memory()
        self.batch: Batch | None = None
        self.steps: dict[Call, Step] = {}
        # The step whose rewritten input is being checked. That is another call, which stores nothing.
        self.rechecking: Step | None = None

    def verbs(self) -> Iterable[Verb]:
        yield Verb(AwaitEarlierSteps, self._await_earlier_steps)
        yield Verb(history.OpenHistory, self._open_history)
        yield Verb(history.ListTasks, self._list_tasks, Cap.TRANSCRIPT)
        for query in get_args(Query):
            yield Verb(query, self._look_up, Cap.TRANSCRIPT)
        yield Verb(state.LoadState, self._load)
        yield Verb(state.SaveState, self._save)
        yield Verb(state.MarkSeen, self._mark_seen)
        yield Verb(state.RecordFire, self._record_fire)
        yield Verb(state.FiredThisTurn, self._fired_this_turn)
        for request in (processes.ReadLoad, processes.AdmitBuild):
            yield Verb(request, self._idle_load, Cap.PROCESSES)

    def _step(self, asker: Asker) -> Step:
        if step := self.steps.get(asker.call) or self.rechecking:
            return step
        raise HostError("no event is being replayed")

    async def _await_earlier_steps(self, asker: Asker, _: AwaitEarlierSteps) -> Standing:
        if self.batch is None or asker.call not in self.steps:
            raise HostError("no event is being replayed")
        return await self.batch.standing(self.steps[asker.call], asker.pack.id)

    async def _open_history(self, asker: Asker, request: history.OpenHistory) -> history.Head | str:
        if asker.pack.held.holds(Cap.TRANSCRIPT):
            return self._step(asker).instant.reading.open(request.root)
        if request.if_held:
            return "not held"
        raise Refused(Capability(Cap.TRANSCRIPT))

    async def _look_up(self, asker: Asker, query: Query) -> Any:
        return self._step(asker).instant.reading.answer(query)

    async def _list_tasks(self, asker: Asker, _: history.ListTasks) -> list[dict[str, Any]]:
        return list(self._step(asker).instant.tasks.values())

    async def _load(self, asker: Asker, request: state.LoadState) -> bytes | None:
        return self.memory.values[asker.pack.id].get((request.scope, request.key))

    async def _save(self, asker: Asker, request: state.SaveState) -> None:
        if asker.call in self.steps:
            self.memory.store(asker.pack.id, (request.scope, request.key), request.value)

    async def _mark_seen(self, asker: Asker, request: state.MarkSeen) -> list[str]:
        keys = {name: ("seen", request.scope, name) for name in request.keys}
        new = [name for name, key in keys.items() if key not in self.memory.values[asker.pack.id]]
        for name in new if asker.call in self.steps else ():
            self.memory.store(asker.pack.id, keys[name], b"")
        return new

    async def _record_fire(self, asker: Asker, _: state.RecordFire) -> None:
        if step := self.steps.get(asker.call):
            self.memory.marks.setdefault(step.instant.turn, {}).setdefault(asker.pack.id, step.number)

    async def _fired_this_turn(self, asker: Asker, request: state.FiredThisTurn) -> bool:
        step = self._step(asker)
        if self.batch and not request.own_only:
            await self.batch.until(step)
        marks = self.memory.marks.get(step.instant.turn, {})
        by_others = not request.own_only and any(number < step.number for number in marks.values())
        return by_others or marks.get(asker.pack.id, step.number + 1) <= step.number

    async def _idle_load(self, _: Asker, request: processes.ReadLoad) -> processes.Load:
        """No transcript records the load, and today's is partly the replay's own."""
        cores = os.cpu_count() or 1
        return processes.Load(0, cores, 0, request.load_per_core * cores)
