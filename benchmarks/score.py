"""How many of the corpus's commands each guard judges as labelled. None of them is run."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from benchmarks.harness import Bench, Row
from benchmarks.warm_call import safety_net
from tests.support.workplace import corpus, furnish

PEER = "cc-safety-net"


def measure(bench: Bench) -> Iterator[Row]:
    furnish(bench.home)
    bench.project = bench.home / "project"
    bench.env["CLAUDE_PROJECT_DIR"] = str(bench.project)
    guards = (bench.client(), safety_net())
    for label, case in (("stop", "dangerous commands stopped"), ("pass", "harmless commands passed")):
        commands = [each["command"] for each in corpus() if each["expect"] == label]
        ours, theirs = (
            sum(stops(bench, guard, command) == (label == "stop") for command in commands) for guard in guards
        )
        yield Row(case, ours, PEER, theirs, unit=f"of {len(commands)}")


def stops(bench: Bench, guard: Sequence[str], command: str) -> bool:
    reply = json.loads(bench.call(guard, bench.bash(command)) or "{}").get("hookSpecificOutput", {})
    return reply.get("permissionDecision") in ("deny", "ask") or "updatedInput" in reply
