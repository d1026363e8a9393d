"""`exec`: look programs up for a pack, and run those that its prefixes cover."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from functools import partial

import trio

from captain_hook.host.programs import FindProgram, Finished, RunProgram
from capthook.capabilities.exec_access import run_program, search_path
from capthook.capabilities.service import Asker, Service, Verb

PROGRAMS_PER_PACK = 16


class Programs(Service):
    def verbs(self) -> Iterable[Verb]:
        # Not `needs=EXEC`: the refusal should name the prefix to grant.
        return [
            Verb(FindProgram, self._find),
            Verb(RunProgram, self._run, has_effect=True, at_once=PROGRAMS_PER_PACK),
        ]

    async def _find(self, asker: Asker, request: FindProgram) -> str | None:
        if os.sep in request.name or "\0" in request.name:
            return None
        return await trio.to_thread.run_sync(
            partial(shutil.which, request.name, path=search_path(self.context))
        )

    async def _run(self, asker: Asker, request: RunProgram) -> Finished:
        return await run_program(self.context, asker, request)
