"""`exec`: look programs up for a pack, and run those that its prefixes cover."""

from __future__ import annotations

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import trio

from captain_hook.host.programs import FindProgram, Finished, RunProgram
from capthook.capabilities.exec_access import run_program, search_path
from capthook.capabilities.service import Asker, Context, Service, Verb

PROGRAMS_PER_PACK = 16


class Programs(Service):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._turns: defaultdict[str, trio.Semaphore] = defaultdict(lambda: trio.Semaphore(PROGRAMS_PER_PACK))

    def verbs(self) -> Iterable[Verb]:
        # Not `needs=EXEC`: the refusal should name the prefix to grant.
        return [Verb(FindProgram, self._find), Verb(RunProgram, self._run, has_effect=True)]

    async def _find(self, asker: Asker, request: FindProgram) -> str | None:
        if os.sep in request.name or "\0" in request.name:
            return None
        return await trio.to_thread.run_sync(
            partial(shutil.which, request.name, path=search_path(self.context))
        )

    async def _run(self, asker: Asker, request: RunProgram) -> Finished:
        async with self._turns[asker.pack.id]:
            return await run_program(self.context, asker, request)
