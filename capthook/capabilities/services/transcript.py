"""The `transcript` capability: the calling session's history and task list.

Security: a request names no session and no path. Both come from the call that the pack is working on.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal
from weakref import WeakKeyDictionary

import trio

from captain_hook.host import HostError
from captain_hook.host.history import (
    CatchUp,
    CountCalls,
    DeclareHistoryUse,
    Head,
    ListCalls,
    ListOffered,
    ListPositions,
    ListSidechains,
    ListTasks,
    OpenHistory,
    ReadEntries,
)
from capthook.capabilities.service import Asker, Context, Refused, Service, Verb
from capthook.capabilities.vocabulary import Cap, Capability
from capthook.claude.transcripts.files import read_tasks
from capthook.supervisor.calls import Call, Session
from capthook.supervisor.history.hook_calls import own_conversation, present_of, witness
from capthook.supervisor.history.reading import Query, Reading
from capthook.supervisor.history.session import SessionHistory

# Read in one go. With more than this unread, a rule parks, so that its pack's other rules go on.
BATCH_BYTES = 2 * 1024 * 1024


@dataclass
class _Followed:
    history: SessionHistory
    refreshing: trio.Lock = field(default_factory=trio.Lock)


class TranscriptService(Service):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._sessions: WeakKeyDictionary[Session, _Followed] = WeakKeyDictionary()
        self._readings: WeakKeyDictionary[Call, Reading] = WeakKeyDictionary()

    def verbs(self) -> Iterable[Verb]:
        yield Verb(OpenHistory, self._open)
        yield Verb(CatchUp, self._catch_up, Cap.TRANSCRIPT)
        yield Verb(ReadEntries, self._read_entries, Cap.TRANSCRIPT)
        yield Verb(ListTasks, self._list_tasks, Cap.TRANSCRIPT)
        yield Verb(DeclareHistoryUse, self._accept, Cap.TRANSCRIPT)
        for query in (ListCalls, CountCalls, ListPositions, ListSidechains, ListOffered):
            yield Verb(query, self._look_up, Cap.TRANSCRIPT)

    def observe(self, call: Call) -> None:
        if not call.dry_run:
            witness(self._followed(call).history, call)

    def forget(self, session: Session) -> None:
        self._sessions.pop(session, None)

    def _followed(self, call: Call) -> _Followed:
        followed, path = self._sessions.get(call.session), call.session.transcript_path
        if followed is None or followed.history.path != path:
            followed = self._sessions[call.session] = _Followed(SessionHistory(path or b""))
        return followed

    async def _open(self, asker: Asker, request: OpenHistory) -> Head | Literal["behind", "not held"]:
        if not asker.pack.held.holds(Cap.TRANSCRIPT):
            if request.if_held:
                return "not held"
            raise Refused(Capability(Cap.TRANSCRIPT))
        if asker.call not in self._readings:
            followed = self._followed(asker.call)
            own_conversation(followed.history, asker.call)
            unread = followed.history.unread()
            if unread is not None and unread > BATCH_BYTES:
                return "behind"
            await self._begin_reading(asker.call, is_current=unread is None)
        return self._readings[asker.call].open(request.root)

    async def _catch_up(self, asker: Asker, request: CatchUp) -> None:
        await self._begin_reading(asker.call, is_current=False)

    async def _begin_reading(self, call: Call, is_current: bool) -> None:
        followed = self._followed(call)
        history = followed.history
        if not is_current or followed.refreshing.locked():
            async with followed.refreshing:
                is_current = history.unread() is None
                while not is_current:
                    is_current = await trio.to_thread.run_sync(history.refresh, BATCH_BYTES)
        if call not in self._readings:
            conversation = own_conversation(history, call)
            self._readings[call] = Reading(history, conversation.name, present_of(conversation, call))

    async def _look_up(self, asker: Asker, query: Query) -> Any:
        return self._reading(asker).answer(query)

    async def _read_entries(self, asker: Asker, query: ReadEntries) -> Any:
        return await trio.to_thread.run_sync(self._reading(asker).answer, query)

    def _reading(self, asker: Asker) -> Reading:
        if asker.call not in self._readings:
            raise HostError("this history belongs to another event: read `evt.ctx.t` again")
        return self._readings[asker.call]

    async def _list_tasks(self, asker: Asker, request: ListTasks) -> list[dict[str, Any]]:
        return await trio.to_thread.run_sync(read_tasks, self.context.paths.claude_dir, asker.call.session.id)

    async def _accept(self, asker: Asker, request: DeclareHistoryUse) -> None:
        pass
