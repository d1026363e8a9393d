"""The files that the agent has made or written in this session. Imported only when it is needed."""

from __future__ import annotations

import os
from collections.abc import Iterable

from pydantic import BaseModel

from captain_hook import Deque

from . import names


class Intent(BaseModel):
    """What a call is about to do. It counts only once the call has run."""

    call: str
    makes: list[str]
    writes: list[str]
    # Where it moves files that are not the agent's own.
    fills: list[str]


class Authorship(BaseModel):
    pending: Deque[Intent, 32]
    made: Deque[str, 1000]
    written: Deque[str, 1000]

    def has_made(self, path: str) -> bool:
        return os.path.lexists(path) and not set(self.made).isdisjoint(names.lineage(path))

    def settle(self, call: str) -> None:
        for intent in [each for each in self.pending if each.call == call]:
            self.pending.remove(intent)
            self.add(intent.makes)
            self.written.extend(path for path in intent.writes if path not in self.written)
            for folder in {folder for path in intent.fills for folder in names.lineage(path)}:
                if folder in self.made:
                    self.made.remove(folder)

    def add(self, paths: Iterable[str]) -> None:
        self.made.extend(path for path in paths if os.path.lexists(path) and path not in self.made)
