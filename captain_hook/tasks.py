"""The agent's task list, and the work that it has running in the background."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Task:
    """One entry of the task list."""

    id: str
    subject: str = ""
    status: str = "pending"
    description: str = ""
    owner: str | None = None
    blocked_by: tuple[str, ...] = ()
    blocks: tuple[str, ...] = ()

    @classmethod
    def from_raw(cls, raw: Mapping[str, Any]) -> Task:
        """Read a task as the agent stores it."""
        return cls(
            id=str(raw.get("id", "")),
            subject=raw.get("subject") or "",
            status=raw.get("status") or "pending",
            description=raw.get("description") or "",
            owner=raw.get("owner") or None,
            blocked_by=tuple(map(str, raw.get("blockedBy") or raw.get("blocked_by") or ())),
            blocks=tuple(map(str, raw.get("blocks") or ())),
        )

    @property
    def is_open(self) -> bool:
        """Whether it is pending or in progress."""
        return self.status in ("pending", "in_progress")


class Tasks(tuple[Task, ...]):
    """The task list, with views by status."""

    __slots__ = ()

    def with_status(self, *statuses: str) -> Tasks:
        """The tasks that have one of these statuses."""
        return Tasks(task for task in self if task.status in statuses)

    @property
    def open(self) -> Tasks:
        """The tasks that are pending or in progress."""
        return Tasks(task for task in self if task.is_open)

    @property
    def pending(self) -> Tasks:
        """The tasks not yet begun."""
        return self.with_status("pending")

    @property
    def in_progress(self) -> Tasks:
        """The tasks under way."""
        return self.with_status("in_progress")

    @property
    def completed(self) -> Tasks:
        """The finished tasks."""
        return self.with_status("completed")

    @property
    def all_completed(self) -> bool:
        """Whether no task is open. True of an empty list."""
        return not self.open

    def get(self, task_id: str) -> Task | None:
        """The task with this id."""
        return next((task for task in self if task.id == str(task_id)), None)


@dataclass(frozen=True, kw_only=True)
class BackgroundTask:
    """A shell, subagent or monitor that outlives the turn. `raw` has the fields particular to its type."""

    id: str = ""
    type: str = ""
    status: str = ""
    description: str = ""
    raw: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def from_raw(cls, raw: Mapping[str, Any]) -> BackgroundTask:
        """Read an entry of a Stop payload's `background_tasks`."""
        return cls(
            **{key: str(raw.get(key) or "") for key in ("id", "type", "status", "description")}, raw=raw
        )


@dataclass(frozen=True, kw_only=True)
class SessionCron:
    """A scheduled wake-up of the session."""

    id: str = ""
    schedule: str = ""
    prompt: str = ""
    recurring: bool = False

    @classmethod
    def from_raw(cls, raw: Mapping[str, Any]) -> SessionCron:
        """Read an entry of a Stop payload's `session_crons`."""
        texts = {key: str(raw.get(key) or "") for key in ("id", "schedule", "prompt")}
        return cls(**texts, recurring=bool(raw.get("recurring")))
