"""Answer replayed rules from the past session and from memory, in place of the live services.

Security: as for those services. A request names no session, and history still takes `transcript`.
"""

from __future__ import annotations

import os
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from captain_hook.host import HostError, history, processes, state
from captain_hook.host.programs import FindProgram, RunGit
from capthook.capabilities.broker import Broker
from capthook.capabilities.service import Asker, Refused, Verb
from capthook.capabilities.services.state import PLACE_BYTES_LIMIT
from capthook.capabilities.vocabulary import Cap, Capability
from capthook.replay.past import Past
from capthook.supervisor.calls import Call, Session
from capthook.supervisor.history.reading import Query, Reading

ANSWERS_KEPT = 4096
KEPT_ANSWER_BYTES = 16 * 1024
# What an entry of a pack's state is taken to cost beyond its own bytes.
ENTRY_BYTES = 100


@dataclass
class Memory:
    """What one session's rules have stored. Every scope starts empty, and ends with the session."""

    past: Past
    # The event that is being decided. The recheck of a rewritten input is another call, and stores nothing.
    call: Call | None = None
    reading: Reading | None = None
    values: dict[tuple[str, ...], bytes] = field(default_factory=dict)
    used: dict[str, int] = field(default_factory=dict)
    # For each pack, how many prompts there had been when it last marked a turn.
    fired: dict[str, int] = field(default_factory=dict)

    def begin(self, call: Call) -> None:
        self.call, self.reading = call, None

    def store(self, asker: Asker, key: tuple[str, ...], value: bytes | None) -> None:
        if asker.call is not self.call:
            return
        pack = asker.pack.id
        used = self.used.get(pack, 0) + _cost(key, value) - _cost(key, self.values.get((pack, *key)))
        if used > PLACE_BYTES_LIMIT:
            raise HostError(f"this pack's state would pass {PLACE_BYTES_LIMIT >> 20} MB, and was not saved")
        self.used[pack] = used
        if value is None:
            self.values.pop((pack, *key), None)
        else:
            self.values[pack, *key] = value


class StandIns:
    def __init__(self, broker: Broker) -> None:
        self.memories: dict[Session, Memory] = {}
        self._answers: OrderedDict[object, Any] = OrderedDict()
        live = [verb for service in broker.services for verb in service.verbs()]
        lookups = [verb for verb in live if verb.request in (RunGit, FindProgram)]
        broker.stand_in([*self._verbs(), *(replace(verb, run=self._once(verb)) for verb in lookups)])

    def _verbs(self) -> Iterable[Verb]:
        yield Verb(history.OpenHistory, self._open_history)
        yield Verb(history.ListTasks, self._list_tasks, Cap.TRANSCRIPT)
        queries = history.ListCalls, history.CountCalls, history.ListPositions, history.ListSidechains
        for query in (*queries, history.ReadEntries):
            yield Verb(query, self._look_up, Cap.TRANSCRIPT)
        yield Verb(state.LoadState, self._load)
        yield Verb(state.SaveState, self._save)
        yield Verb(state.MarkSeen, self._mark_seen)
        yield Verb(state.RecordFire, self._record_fire)
        yield Verb(state.FiredThisTurn, self._fired_this_turn)
        yield Verb(processes.ReadAgentFlags, self._read_flags, Cap.PROCESSES)
        for request in (processes.ReadLoad, processes.AdmitBuild):
            yield Verb(request, self._idle_load, Cap.PROCESSES)

    def _once(self, verb: Verb) -> Callable[[Asker, Any], Awaitable[Any]]:
        """Today's disk is the same for every call, so each of a pack's questions is put to it once."""

        async def run(asker: Asker, request: Any) -> Any:
            key = asker.pack.id, type(request), msgspec.msgpack.encode(request)
            if key in self._answers:
                self._answers.move_to_end(key)
                return self._answers[key]
            answer = await verb.run(asker, request)
            size = len(key[2]) + len(msgspec.msgpack.encode(answer))
            if size <= KEPT_ANSWER_BYTES and not getattr(answer, "failure", None):
                self._answers[key] = answer
                if len(self._answers) > ANSWERS_KEPT:
                    self._answers.popitem(last=False)
            return answer

        return run

    def _memory(self, asker: Asker) -> Memory:
        if asker.call.session not in self.memories:
            raise HostError("no event is being replayed")
        return self.memories[asker.call.session]

    def _reading(self, asker: Asker) -> Reading:
        memory = self._memory(asker)
        memory.reading = memory.reading or memory.past.reading(asker.call)
        return memory.reading

    async def _open_history(self, asker: Asker, request: history.OpenHistory) -> history.Head | str:
        if asker.pack.held.holds(Cap.TRANSCRIPT):
            return self._reading(asker).open(request.root)
        if request.if_held:
            return "not held"
        raise Refused(Capability(Cap.TRANSCRIPT))

    async def _look_up(self, asker: Asker, query: Query) -> Any:
        return self._reading(asker).answer(query)

    async def _list_tasks(self, asker: Asker, _: history.ListTasks) -> list[dict[str, Any]]:
        return list(self._memory(asker).past.tasks.values())

    async def _load(self, asker: Asker, request: state.LoadState) -> bytes | None:
        memory = self.memories.get(asker.call.session)
        return memory.values.get((asker.pack.id, request.scope, request.key)) if memory else None

    async def _save(self, asker: Asker, request: state.SaveState) -> None:
        if memory := self.memories.get(asker.call.session):
            memory.store(asker, (request.scope, request.key), request.value)

    async def _mark_seen(self, asker: Asker, request: state.MarkSeen) -> list[str]:
        memory = self._memory(asker)
        keys = {name: ("seen", request.scope, name) for name in request.keys}
        new = [name for name, key in keys.items() if (asker.pack.id, *key) not in memory.values]
        for name in new:
            memory.store(asker, keys[name], b"")
        return new

    async def _record_fire(self, asker: Asker, _: state.RecordFire) -> None:
        if (memory := self._memory(asker)).call is asker.call:
            memory.fired[asker.pack.id] = memory.past.prompts

    async def _fired_this_turn(self, asker: Asker, request: state.FiredThisTurn) -> bool:
        memory = self._memory(asker)
        fired = [pack for pack, prompts in memory.fired.items() if prompts == memory.past.prompts]
        return asker.pack.id in fired if request.own_only else bool(fired)

    async def _read_flags(self, asker: Asker, _: processes.ReadAgentFlags) -> processes.AgentFlags:
        return processes.AgentFlags(asker.call.payload.get("permission_mode") == "bypassPermissions")

    async def _idle_load(self, _: Asker, request: processes.ReadLoad) -> processes.Load:
        """No transcript records the load, and today's is partly the replay's own."""
        cores = os.cpu_count() or 1
        return processes.Load(0, cores, 0, request.load_per_core * cores)


def _cost(key: tuple[str, ...], value: bytes | None) -> int:
    return 0 if value is None else ENTRY_BYTES + sum(map(len, key)) + len(value)
