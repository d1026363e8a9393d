"""A guard among 200,000 files while the search for manifests runs, beside one in an empty project."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Bench, Row

FOLDERS, FILES_EACH = 10_000, 20
TARGET = 2.0
PATIENCE_SECONDS = 300
NO_MODULE = "no required module provides package example.com/yaml"


def measure(bench: Bench) -> Iterator[Row]:
    with Bench(bench.root / "large", bench.runs) as large:
        deepest = fill(large.project)
        subjects = {"empty": bench, "large": large}
        calls = {
            name: partial(one.call, one.client(), one.bash("git status")) for name, one in subjects.items()
        }
        # A walk starts with the first call and outlasts these.
        times = bench.medians(calls)
        (deepest / "go.mod").touch()
        wait_for_go_pack(large)
    yield Row("A guard among 200,000 files", times["large"], "an empty project", times["empty"], TARGET)


def fill(project: Path) -> Path:
    """Returns the last folder that it makes."""
    (project / ".gitignore").write_text("".join(f"*.cache{n}\nbuild{n}/\n" for n in range(50)))
    for number in range(FOLDERS):
        folder = project / f"area{number % 20}/part{number % 400}/unit{number}"
        folder.mkdir(parents=True)
        for each in range(FILES_EACH):
            (folder / f"{each}.txt").touch()
    return folder


def wait_for_go_pack(bench: Bench) -> None:
    """A search that never ran would cost nothing."""
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    for session in itertools.count():
        failure = bench.payload("PostToolUseFailure-Bash", error=NO_MODULE, session_id=str(session))
        if b"go mod tidy" in bench.call(bench.client("PostToolUseFailure"), failure):
            return
        if time.monotonic() > give_up_at:
            raise SystemExit("the new go.mod was never noticed")
        time.sleep(0.5)
