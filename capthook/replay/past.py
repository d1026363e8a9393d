"""A past session as it stood at one moment: its history and its task list."""

from __future__ import annotations

import os
from typing import Any

from captain_hook.host.history import Entry
from capthook.claude.past_events import Raised, Written, apply_to_tasks
from capthook.claude.recordings import Recording
from capthook.claude.transcript import parse_line
from capthook.claude.transcript_files import spawning_call
from capthook.supervisor.calls import Call
from capthook.supervisor.history.conversation import Conversation, Transcript
from capthook.supervisor.history.hook_calls import present_of
from capthook.supervisor.history.reading import Reading
from capthook.supervisor.history.session import MAIN, SessionHistory


class Past:
    """The index is fed line by line, and never reads ahead."""

    def __init__(self, main: Recording) -> None:
        self.tasks: dict[str, dict[str, Any]] = {}
        self.prompts = 0
        self._permission_mode = "default"
        self._history = SessionHistory(main.path)
        self._history.main.transcript = _Recorded(main)

    def add(self, written: Written) -> None:
        record, _, offset, size = written.line
        if record.entry or record.work:
            conversation = self._conversation(written.agent, written.recording)
            conversation.index.add(record, offset, size)
            self._history.note_change(conversation)

    def witness(self, event: Raised) -> None:
        apply_to_tasks(self.tasks, event)
        self.prompts += event.name == "UserPromptSubmit"
        # Only prompts record the mode, so a subagent's events take it from the main agent's.
        self._permission_mode = event.fields.setdefault("permission_mode", self._permission_mode)

    def reading(self, call: Call) -> Reading:
        agent = MAIN if call.event == "SubagentStart" else call.agent_id
        return Reading(self._history, agent, present_of(self._history.conversation(agent), call))

    def _conversation(self, agent: str, recording: Recording) -> Conversation:
        conversation = self._history.conversation(agent)
        if not isinstance(conversation.transcript, _Recorded):
            conversation.transcript = _Recorded(recording)
            conversation.spawning_call = spawning_call(recording.path)
        return conversation


class _Recorded(Transcript):
    def __init__(self, recording: Recording) -> None:
        super().__init__(recording.path)
        self._recording = recording

    def load(self, spans: list[tuple[int, int]]) -> list[Entry]:
        with self._recording.path.open("rb", buffering=0) as file:
            lines = (os.pread(file.fileno(), size, offset) for offset, size in spans)
            records = [parse_line(self._recording.relocated(line)) for line in lines]
        return [record.entry if record and record.entry else Entry("system") for record in records]
