"""The record of decisions: private to the user, redacted, and bounded by age and size."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from captain_hook.catalog import RuleInfo
from capthook.config import Config
from capthook.redact import redact
from capthook.supervisor.calls import Call, Outcome, Session
from capthook.supervisor.store import Store
from capthook.text import shorten

TEXT_LIMIT = 1000
# Redaction sees more than is kept, so that a cut cannot hide a secret's shape from it.
REDACTED_SPAN = 4 * TEXT_LIMIT
DAY = 86_400
_SUBJECT_FIELDS = ("command", "file_path", "notebook_path", "path", "url", "pattern", "skill", "description")


@dataclass(frozen=True)
class Entry:
    pack: str
    rule: str
    verdict: str
    message: str | None = None
    carried: bool = True
    milliseconds: float = 0

    @classmethod
    def of(cls, outcome: Outcome, *, carried: bool) -> Entry:
        result = outcome.result
        verdict, message = (
            (result.verdict, result.message or result.note) if result else ("error", outcome.error)
        )
        return cls(outcome.pack.id, outcome.rule.id, verdict, message, carried, outcome.milliseconds)


def record(
    store: Store,
    session: Session,
    event: str,
    entries: Sequence[Entry],
    *,
    tool: str | None = None,
    subject: str | None = None,
) -> None:
    at, project = time.time(), str(session.project)

    def write(db: sqlite3.Connection) -> None:
        shared = (at, session.id, project, event, clean(tool), clean(subject))
        db.executemany(
            "INSERT INTO decisions (at, session, project, event, tool, subject, "
            "pack, rule, verdict, carried, message, milliseconds) VALUES (?,?,?,?,?,?,?,?,?,?,?,?)",
            [
                (
                    *shared,
                    e.pack,
                    clean(e.rule),
                    e.verdict,
                    e.carried,
                    clean(e.message),
                    round(e.milliseconds, 3),
                )
                for e in entries
            ],
        )

    if entries:
        store.later(write)


def record_call(store: Store, call: Call, entries: Sequence[Entry]) -> None:
    if entries:
        record(store, call.session, call.event, entries, tool=call.tool, subject=subject_of(call))


def subject_of(call: Call) -> str | None:
    return subject_in(call.tool_input)


def subject_in(tool_input: Mapping[str, object]) -> str | None:
    """What a person would recognise a call by."""
    values = (tool_input.get(name) for name in _SUBJECT_FIELDS)
    return next((value for value in values if isinstance(value, str)), None)


class RunCounter:
    """Adds up every rule's runs in memory, so that a quiet call costs no write."""

    def __init__(self) -> None:
        self._totals: dict[tuple[str, str, str], list[int]] = {}

    def add(self, project: str, pack: str, runs: Iterable[tuple[RuleInfo, int]]) -> None:
        for rule, microseconds in runs:
            total = self._totals.setdefault((project, pack, rule.id), [0, 0, 0])
            total[0] += 1
            total[1] += microseconds
            total[2] = max(total[2], microseconds)

    def flush(self, store: Store) -> None:
        rows = [(*key, *total, time.time()) for key, total in self._totals.items()]
        self._totals = {}
        if rows:
            store.later(
                lambda db: db.executemany(
                    "INSERT INTO rule_runs VALUES (?,?,?,?,?,?,?) ON CONFLICT DO UPDATE SET "
                    "runs = runs + excluded.runs, microseconds = microseconds + excluded.microseconds, "
                    "slowest = max(slowest, excluded.slowest), last_at = excluded.last_at",
                    rows,
                )
            )


def prune(db: sqlite3.Connection, config: Config) -> None:
    """Drop what is past the age limit, with the state of sessions that old, and rows past the size limit."""
    oldest = (time.time() - config.log_days * DAY,)
    db.execute("DELETE FROM decisions WHERE at < ?", oldest)
    db.execute("DELETE FROM decisions WHERE id <= (SELECT max(id) FROM decisions) - ?", (config.log_rows,))
    ended = "(SELECT id FROM sessions WHERE last_at < ?)"
    db.execute(f"DELETE FROM fires WHERE session IN {ended}", oldest)
    db.execute(f"DELETE FROM state WHERE scope = 'session' AND place IN {ended}", oldest)
    for table in ("sessions", "rule_runs", "refusals", "lifts"):
        db.execute(f"DELETE FROM {table} WHERE last_at < ?", oldest)


def clean(text: str | None) -> str | None:
    return None if text is None else shorten(redact(text[:REDACTED_SPAN]), TEXT_LIMIT)
