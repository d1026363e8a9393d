"""One pass over the process table for all sessions.

`survey` runs on a thread and changes nothing. It spends its time in system
calls, each of which lets go of the GIL. `apply` runs on the loop, one session
at a time.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from capthook.claude.process import SESSION_VARIABLE
from capthook.sandbox.process_table import Birth, ProcessTable, Row
from capthook.sandbox.signal_checks import ancestry
from capthook.sandbox.signal_exclusions import is_hook_client
from capthook.supervisor.monitor.children import Child, Watch
from capthook.supervisor.monitor.provenance import Provenance, command_of, is_detached


@dataclass
class Sample:
    """What one pass found for one session."""

    anchor_alive: bool
    members: dict[Birth, Child] = field(default_factory=dict)
    proven: dict[Birth, bool] = field(default_factory=dict)
    # For each tracked child: its row, its disk counter, and whether it is detached.
    readings: list[tuple[Child, Row | None, int | None, bool]] = field(default_factory=list)


def survey(table: ProcessTable, watches: Sequence[Watch]) -> dict[Watch, Sample]:
    rows = table.scan()
    samples = {watch: _still_there(table, rows, watch) for watch in watches}
    for watch, row in _newcomers(table, rows, watches):
        sample = samples[watch]
        sample.members[row.birth] = Child(row, command_of(table, row))
        sample.proven[row.birth] = Provenance(table, rows, watch.origin).why_not(row) is None
    for watch, sample in samples.items():
        # A child that the monitor is done with gives up its place when another needs it.
        wanted = sorted(sample.members.values(), key=lambda child: child.state == "spared")
        for child in wanted[: watch.settings.max_tracked_per_session]:
            sample.readings.append(_read(table, rows, child, watch.origin.anchor))
    return samples


def apply(watch: Watch, sample: Sample, now: float) -> None:
    watch.members, watch.origin.seen = sample.members, sample.proven
    watch.tracked = [child for child, *_ in sample.readings]
    for child, row, disk_bytes, detached in sample.readings:
        child.row, child.detached = row or child.row, detached
        child.cpu.read(now, row.cpu_seconds if row else None, watch.settings.cpu_fraction)
        child.disk.read(now, disk_bytes, watch.settings.disk_bytes_per_second)


def _still_there(table: ProcessTable, rows: Mapping[int, Row], watch: Watch) -> Sample:
    def lives(birth: Birth) -> bool:
        row = rows.get(birth[1])
        # One that exists and cannot be read keeps its place, with no reading.
        return row.started == birth[0] if row else table.exists(birth[1])

    members = {birth: child for birth, child in watch.members.items() if lives(birth)}
    return Sample(lives(watch.origin.anchor), members, {birth: watch.origin.seen[birth] for birth in members})


def _newcomers(
    table: ProcessTable, rows: Mapping[int, Row], watches: Sequence[Watch]
) -> Iterator[tuple[Watch, Row]]:
    """A new process goes to the session of its nearest known ancestor, or else to the one it names."""
    by_id = {watch.origin.session.id: watch for watch in watches}
    owners = {birth: watch for watch in watches for birth in watch.members}
    known = set(owners)
    # Sessions that share an agent take turns, so the one that called last is the live one.
    owners.update({w.origin.anchor: w for w in sorted(watches, key=lambda watch: watch.origin.last_call)})
    since = min(watch.examined for watch in watches)
    for birth in sorted(
        birth for row in rows.values() if (birth := row.birth) > since and birth not in known
    ):
        _, *ancestors = ancestry(rows, row := rows[birth[1]])
        watch = next((owners[above.birth] for above in ancestors if above.birth in owners), None)
        watch = watch or by_id.get(table.environ(row.pid).get(SESSION_VARIABLE, ""))
        if watch and birth > watch.origin.registered and not is_hook_client(table.argv(row.pid) or ()):
            owners.setdefault(birth, watch)
            yield watch, row


def _read(
    table: ProcessTable, rows: Mapping[int, Row], child: Child, anchor: Birth
) -> tuple[Child, Row | None, int | None, bool]:
    if (row := rows.get(child.row.pid)) is None:
        return child, None, None, child.detached
    return child, row, table.disk_bytes(row.pid), is_detached(rows, row, anchor)
