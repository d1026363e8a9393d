"""Answer questions about the host and a session's processes, and run the resource monitor.

Security: the `signal` verbs take a token and nothing else. No request here
can name a pid to signal.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import trio

from captain_hook.host.processes import (
    AcknowledgePressure,
    AdmitBuild,
    AgentFlags,
    FindProcesses,
    Load,
    Process,
    ReadAgentFlags,
    ReadLoad,
    SpareChild,
    StopChild,
)
from capthook.capabilities.service import Asker, Context, Refused, Service, Verb
from capthook.capabilities.vocabulary import Cap, Capability
from capthook.claude.process import launch_flags
from capthook.supervisor.calls import Call, Session
from capthook.supervisor.monitor import lookup
from capthook.supervisor.monitor.builds import Builds
from capthook.supervisor.monitor.live import PACK, LiveSurroundings
from capthook.supervisor.monitor.monitor import Monitor
from capthook.supervisor.monitor.origins import Origin


class Processes(Service):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._world = LiveSurroundings(context)
        self._monitor = Monitor(self._world)
        self._builds = Builds()
        self._origins: dict[Session, Origin] = {}

    def verbs(self) -> Iterable[Verb]:
        return (
            Verb(ReadLoad, self._read_load, Cap.PROCESSES),
            Verb(AdmitBuild, self._admit_build, Cap.PROCESSES),
            Verb(ReadAgentFlags, self._read_flags, Cap.PROCESSES),
            Verb(FindProcesses, self._find, Cap.PROCESSES),
            Verb(AcknowledgePressure, self._answer_stage, Cap.SIGNAL, has_effect=True),
            Verb(SpareChild, self._answer_stage, Cap.SIGNAL, has_effect=True),
            Verb(StopChild, self._answer_stage, Cap.SIGNAL, has_effect=True),
        )

    def observe(self, call: Call) -> None:
        if call.dry_run or not self.context.resident:
            return
        self._builds.observe(call)
        if origin := self._origin_of(call):
            origin.last_call = trio.current_time()
            origin.shell_calls.observe(call)

    def forget(self, session: Session) -> None:
        if origin := self._origins.pop(session, None):
            self._monitor.drop(origin)

    def statistics(self) -> Mapping[str, Any]:
        pid = self._world.signal_link.pid
        return {"signal_worker": {"pid": pid} if pid else None, "monitor": self._monitor.statistics()}

    async def run(self) -> None:
        if self.context.resident:
            try:
                await self._monitor.run(self.context.environ)
            finally:
                await self._world.signal_link.close()

    def _origin_of(self, call: Call) -> Origin | None:
        """Registers a session at its first event, and again when it is resumed in another process."""
        session = call.session
        origin = self._origins.get(session)
        if session.anchor is None or (origin and origin.agent == session.anchor):
            return origin
        self.forget(session)
        if origin := Origin.register(session, self._world.table):
            self._origins[session] = origin
            self._monitor.enrol(origin, call.env)
        return origin

    async def _read_load(self, asker: Asker, request: ReadLoad) -> Load:
        return self._builds.load(asker.call, request.load_per_core)

    async def _admit_build(self, asker: Asker, request: AdmitBuild) -> Load:
        # Only the pack that refuses builds may count them, or any pack could make it refuse all.
        if asker.pack.id != PACK:
            return self._builds.load(asker.call, request.load_per_core)
        return self._builds.admit(asker.call, request)

    async def _read_flags(self, asker: Asker, _: ReadAgentFlags) -> AgentFlags:
        anchor = asker.call.session.anchor
        return AgentFlags(*launch_flags(anchor.argv)) if anchor else AgentFlags()

    async def _find(self, asker: Asker, request: FindProcesses) -> list[Process]:
        origin = self._origins.get(asker.call.session)
        return await self._world.off_loop(lambda: lookup.find(self._world.table, origin, request))

    async def _answer_stage(
        self, asker: Asker, request: AcknowledgePressure | SpareChild | StopChild
    ) -> None:
        # No grant gives `signal` to another pack. This holds even if one did.
        if asker.pack.id != PACK:
            raise Refused(Capability(Cap.SIGNAL))
        stages, session = self._monitor.stages, asker.call.session
        match request:
            case _ if asker.call.event == "Test":
                pass  # An inline test's child does not exist.
            case AcknowledgePressure(token):
                stages.acknowledge(session, token)
            case SpareChild(token, reason):
                stages.spare(session, token, reason)
            case StopChild(token):
                await stages.stop(session, token)
