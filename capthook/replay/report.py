"""What a replay found, as data and as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from captain_hook.catalog import RuleInfo
from capthook.cli.output import VERDICT_STYLES
from capthook.replay.candidates import Comparison
from capthook.replay.run import Plan, Replay
from capthook.replay.tally import Example, Row, Tally
from capthook.supervisor.calls import Source, Verdict
from capthook.text import counted, printable, shorten

REPORT_VERSION = 1
TEXT_WIDTH = 76
NAMES_SHOWN = 5
# In the order of the merge.
DONE: dict[Verdict, str] = {
    "block": "blocked",
    "ask": "asked about",
    "rewrite": "rewritten",
    "allow": "approved",
    "warn": "nudged",
}
CHANGED = {"gained": "+ {count:,} newly {done}", "lost": "- {count:,} no longer {done}"}
CHANGED["altered"] = "~ {count:,} {done} differently"
RESTS_ON: dict[Source, str] = {
    "disk": "today's disk, which may have been different then",
    "processes": "today's processes, not those of the time",
    "program": "a program that a replay does not run",
    "model": "a call to a model",
}
QUIET_AFTER: dict[Source, str] = {
    "disk": "after a look at today's disk",
    "processes": "after a look at today's processes",
    "program": "for want of a program, which a replay does not run",
    "model": "after a call to a model",
}
# A line, and its style.
Styled = tuple[str, str]


def as_data(plan: Plan, replay: Replay) -> dict[str, Any]:
    tally = replay.tally
    return {
        "version": REPORT_VERSION,
        "project": plan.project,
        "candidate": plan.rules.name if isinstance(plan.rules, Comparison) else None,
        "sessions": tally.sessions,
        "tool_calls": tally.tool_calls,
        "first": tally.first_time or None,
        "last": tally.last_time or None,
        "verdicts": [
            {"was": was, "now": now, "count": n} for (was, now), n in sorted(tally.verdicts.items())
        ],
        "rules": [{**vars(row), "rests_on": dict(row.rests_on)} for row in _ordered(tally)],
        "doubts": [asdict(doubt) for _, doubt in sorted(tally.doubts.items())],
        "silent": [{"pack": pack, "rule": rule} for pack, rule in _silent(plan, replay)],
        "left_out": [{"pack": pack, "rule": rule} for pack, rule in sorted(replay.rulebooks[-1].model_rules)],
        "transcripts": [{"path": path, "note": flaw} for path, flaw in tally.flaws],
        "problems": list(_problems(plan, replay)),
    }


def as_text(plan: Plan, replay: Replay) -> Iterator[Styled]:
    tally, comparing = replay.tally, isinstance(plan.rules, Comparison)
    span = " to ".join(dict.fromkeys(_local(time, "%b %-d") for time in (tally.first_time, tally.last_time)))
    calls = f"{tally.tool_calls:,} tool call{'s' * (tally.tool_calls != 1)}"
    yield f"Replayed {calls} from {counted(tally.sessions, 'session')}{span and f', {span}'}.", ""
    yield _headline(plan, tally), "bold"
    rows = _ordered(tally)
    for row in rows:
        yield "", ""
        yield from _row(row, plan.project, comparing)
    notes = list(_notes(plan, replay, rows))
    problems = [*(f"{path}: {flaw}." for path, flaw in tally.flaws), *_problems(plan, replay)]
    if more := tally.flaw_count - len(tally.flaws):
        problems.insert(len(tally.flaws), f"And {more:,} more flaws in transcripts.")
    for lines, style in ((notes, "dim"), (problems, "yellow")):
        yield from [("", "")] * bool(lines) + [(printable(line), style) for line in lines]


def _ordered(tally: Tally) -> list[Row]:
    for row in tally.rows.values():
        row.examples.sort(reverse=True)
    changes, verdicts = list(CHANGED), list(DONE)
    return sorted(
        tally.rows.values(),
        key=lambda row: (
            changes.index(row.change),
            verdicts.index(row.verdict),
            -row.count,
            row.pack,
            row.rule,
        ),
    )


def _headline(plan: Plan, tally: Tally) -> str:
    gained, lost = Counter[Verdict](), Counter[Verdict]()
    for (was, now), count in tally.verdicts.items():
        lost[was] += count
        gained[now] += count

    def parts(counts: Counter[Verdict], how: str) -> list[str]:
        return [f"{counts[verdict]:,} {how}{done}" for verdict, done in DONE.items() if counts[verdict]]

    if not isinstance(plan.rules, Comparison):
        return f"Today's rules: {', '.join(parts(gained, '')) or 'none would have fired'}."
    changes = ", ".join([*parts(gained, "newly "), *parts(lost, "no longer ")])
    otherwise = "the same verdicts, for other reasons or in other words" if tally.rows else "nothing changes"
    return printable(f"With {plan.rules.name}: {changes or otherwise}.")


def _row(row: Row, project: Path, comparing: bool) -> Iterator[Styled]:
    done, colour = DONE[row.verdict], VERDICT_STYLES[row.verdict]
    heading = (CHANGED[row.change] if comparing else "{count:,} {done}").format(count=row.count, done=done)
    yield printable(f"{heading} by {row.rule} ({row.pack}), in {counted(row.sessions, 'session')}"), colour
    is_constant = len({example.message for example in row.examples}) == 1
    if is_constant and (message := row.examples[0].message):
        yield f'  "{_one_line(message, project, TEXT_WIDTH + 24)}"', "dim"
    for example in row.examples:
        yield f"  {_example(example, row, project)}".rstrip(), ""
        if example.rewritten not in ("", example.subject):
            yield f"{'':23}-> {_one_line(example.rewritten, project)}", ""
        if example.message and not is_constant:
            yield f'{"":26}"{_one_line(example.message, project)}"', "dim"
    if more := row.count - len(row.examples):
        yield f"  and {more:,} more", "dim"


def _example(example: Example, row: Row, project: Path) -> str:
    tool = example.tool if example.tool != "Bash" else ""
    what = " ".join(filter(None, [tool if example.tool else f"{example.event}:", example.subject]))
    mark = " *" if example.rests_on else ""
    if row.change != "altered" and example.was == example.now:
        mark += f"  ({DONE[example.now]} by another rule too)" if example.now in DONE else ""
    when = _local(example.time, "%b %e %H:%M")
    return f"{when:12}  {printable(example.session[:8]):8}  {_one_line(what.rstrip(':'), project)}{mark}"


def _notes(plan: Plan, replay: Replay, rows: list[Row]) -> Iterator[str]:
    tally, rulebook = replay.tally, replay.rulebooks[-1]
    shown, left_out = _of_interest(plan, rulebook.rules), _of_interest(plan, rulebook.model_rules)
    for source, count in sorted(sum((row.rests_on for row in rows), Counter()).items()):
        yield f"* {count:,} of these rest{'s' * (count == 1)} on {RESTS_ON[source]}."
    doubts = sorted(tally.doubts.values(), key=lambda doubt: (-doubt.count, doubt.rule))
    for source, cause in QUIET_AFTER.items():
        if quiet := [each for each in doubts if each.cause == source and (each.pack, each.rule) in shown]:
            yield f"Quiet {cause}: {_some(f'{each.rule} ({each.count:,})' for each in quiet)}."
    if isinstance(plan.rules, Comparison):
        listed = {(row.pack, row.rule) for row in rows}
        if silent := [rule for pack, rule in _silent(plan, replay) if (pack, rule) not in listed]:
            yield f"Never fired: {_some(silent)}."
        if not (shown or rows or left_out):
            yield "It adds no rule. A hook file imports captain_hook, and is not named _* or test_*."
    if left_out:
        yield f"Left out without --models: {counted(len(left_out), 'rule')} that would ask a model."
    if moved := tally.moved_sessions:
        yield f"{counted(moved, 'session')} ran in another folder, which was read as {plan.project}."


def _problems(plan: Plan, replay: Replay) -> Iterator[str]:
    active = plan.rules.after if isinstance(plan.rules, Comparison) else plan.rules
    yield from active.problems
    for pack, failure in dict.fromkeys(each for book in replay.rulebooks for each in book.load_failures):
        yield f"{pack} does not load in full, so some of its rules took no part: {failure}"
    for doubt in replay.tally.doubts.values():
        if doubt.error and not any(doubt.error in fault for fault in replay.tally.faults):
            yield f"{doubt.rule} ({doubt.pack}) failed on {counted(doubt.count, 'event')}: {doubt.error}"
    for fault, count in replay.tally.faults.items():
        yield f"{counted(count, 'event')} not fully checked: {fault.removeprefix('capthook: ')}"
    yield from replay.rulebooks[-1].notices


def _of_interest(plan: Plan, rules: Mapping[tuple[str, str], RuleInfo]) -> list[tuple[str, str]]:
    """With a candidate, only its own rules."""
    compared = plan.rules
    is_new = compared.is_new if isinstance(compared, Comparison) else lambda *_: True
    return sorted(key for key, rule in rules.items() if is_new(key[0], rule))


def _silent(plan: Plan, replay: Replay) -> list[tuple[str, str]]:
    return [key for key in _of_interest(plan, replay.rulebooks[-1].rules) if key not in replay.tally.fired]


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    more = len(listed) - NAMES_SHOWN
    return ", ".join(listed[:NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _one_line(text: str, project: Path, width: int = TEXT_WIDTH) -> str:
    return shorten(printable(" ".join(text.replace(f" {project}/", " ").split())), width)


def _local(time: str, layout: str) -> str:
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(time).astimezone().strftime(layout)
    return ""
