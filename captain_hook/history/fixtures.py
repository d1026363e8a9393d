"""Build the `transcript` of an inline test."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from captain_hook.host import Host, Request

Line: TypeAlias = dict[str, Any]
_call_numbers = count(1)


class T:
    """Lines of a transcript, and the blocks inside them. Plain dicts of the same shape work too."""

    @staticmethod
    def user(*content: str | Line, **meta: Any) -> Line:
        """A message in the user's role. `meta` sets fields of the line, such as `isMeta=True`."""
        return _line("user", content, meta)

    @staticmethod
    def assistant(*content: str | Line, **meta: Any) -> Line:
        """A message from the agent: text, `T.thinking` and `T.tool` blocks."""
        return _line("assistant", content, meta)

    @staticmethod
    def thinking(text: str) -> Line:
        """A block of the agent's reasoning."""
        return {"type": "thinking", "thinking": text}

    @staticmethod
    def tool(name: str, /, *, id: str | None = None, **input: Any) -> Line:
        """A block that calls a tool with this input."""
        return {"type": "tool_use", "id": id or f"toolu_{next(_call_numbers)}", "name": name, "input": input}

    @staticmethod
    def result(content: Any = "ok", *, of: str | Line | None = None, is_error: bool = False) -> Line:
        """A block that answers a call: the block or id given as `of`, or else the latest one unanswered."""
        call_id = of["id"] if isinstance(of, Mapping) else of
        return {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}

    @staticmethod
    def tool_turn(name: str, /, *, result: Any = "ok", is_error: bool = False, **input: Any) -> list[Line]:
        """Two lines: a call, and its result."""
        call = T.tool(name, **input)
        return [T.assistant(call), T.user(T.result(result, of=call, is_error=is_error))]

    @staticmethod
    def skills(*names: str) -> Line:
        """A line that offers the agent these skills."""
        return {"type": "attachment", "attachment": {"type": "skill_listing", "names": names}}

    @staticmethod
    def deferred_tools(*names: str) -> Line:
        """A line that offers the agent these tools, to be loaded when it wants them."""
        return {"type": "attachment", "attachment": {"type": "deferred_tools_delta", "addedNames": names}}


def _line(role: str, content: Iterable[str | Line], meta: Mapping[str, Any]) -> Line:
    blocks = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    return {"type": role, "message": {"role": role, "content": blocks}, **meta}


@dataclass(frozen=True, eq=False)
class TranscriptFixture:
    """Transcript lines that several tests share."""

    messages: Sequence[Line]


Fixture: TypeAlias = str | Path | TranscriptFixture | Sequence[Line]


class CaseHistory(Protocol):
    """Answers the history requests of one inline test."""

    def answer(self, request: Request[Any]) -> Any: ...


class HistoryFactory(Protocol):
    """Indexes one test's fixtures. Whoever runs the tests supplies it, since it knows the agent's format."""

    def __call__(
        self,
        host: Host,
        *,
        transcript: Fixture | None = None,
        root_transcript: Fixture | None = None,
        tasks: Iterable[Mapping[str, Any]] | None = None,
    ) -> CaseHistory: ...
