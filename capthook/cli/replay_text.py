"""What `capthook replay` and `capthook review` share: the progress bar, and how a replay is shown."""

from __future__ import annotations

import sys
from functools import partial

from rich.console import Console
from rich.progress import Progress

from capthook.claude.transcripts.recordings import session_bytes
from capthook.cli.output import say
from capthook.replay import report
from capthook.replay.run import Plan, Replay, replay


def replay_with_progress(plan: Plan) -> Replay:
    if not sys.stderr.isatty():
        return replay(plan)
    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Replaying", total=sum(map(session_bytes, plan.transcripts)))
        return replay(plan, partial(bar.advance, task))


def show_replay(plan: Plan, replayed: Replay) -> None:
    for line, style in report.as_text(plan, replayed):
        say(line, style)
