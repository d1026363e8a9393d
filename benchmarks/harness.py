"""What a case gets: a temporary installation, peers, and a fair stopwatch."""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from capthook.claude.events import TIMEOUTS
from capthook.cli.client import hook_argv
from capthook.service import lifecycle

REPOSITORY = Path(__file__).resolve().parents[1]
PAYLOADS = REPOSITORY / "tests/data/payloads"
PEERS = REPOSITORY / ".tools/peers"
WARM_UP_RUNS = 5


@dataclass(frozen=True)
class Row:
    case: str
    seconds: float
    peer: str
    peer_seconds: float
    # The highest ratio that meets the target.
    at_most: float | None = None

    @property
    def ratio(self) -> float:
        return self.seconds / self.peer_seconds

    @property
    def on_target(self) -> bool:
        return self.at_most is None or self.ratio <= self.at_most


class Bench:
    """A home with an empty git project. Its supervisor starts with the first call."""

    def __init__(self, root: Path, runs: int) -> None:
        self.root, self.runs = root, runs
        self.home, self.project = root / "home", root / "project"
        self.env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "CLAUDE_PROJECT_DIR": str(self.project)}
        self.home.mkdir(parents=True)
        subprocess.run(["git", "init", "-q", self.project], env=self.env, check=True)

    def __enter__(self) -> Bench:
        return self

    def __exit__(self, *_: object) -> None:
        lifecycle.stop(self.env)

    def client(self, event: str = "PreToolUse", program: Sequence[str] | None = None) -> list[str]:
        return hook_argv(event, TIMEOUTS[event], self.env, program)

    def payload(self, capture: str, **changes: object) -> bytes:
        """A payload that Claude Code really sent, moved to this project."""
        here = {"cwd": str(self.project), "transcript_path": str(self.home / "transcript.jsonl")}
        return json.dumps(json.loads((PAYLOADS / f"{capture}.json").read_bytes()) | here | changes).encode()

    def bash(self, command: str) -> bytes:
        return self.payload("PreToolUse-Bash", tool_input={"command": command})

    def call(self, argv: Sequence[str], payload: bytes) -> bytes:
        """Run a hook as a whole process, as Claude Code does, and return what it printed."""
        return subprocess.run(
            argv, input=payload, stdout=subprocess.PIPE, cwd=self.project, env=self.env,
            start_new_session=True, check=True,
        ).stdout  # fmt: skip

    def medians(self, subjects: Mapping[str, Callable[[], object]], runs: int = 0) -> dict[str, float]:
        """Seconds for each. They take turns, so that a change in the machine's load hits all alike."""
        samples: dict[str, list[float]] = {name: [] for name in subjects}
        for _ in range(WARM_UP_RUNS + (runs or self.runs)):
            for name, subject in subjects.items():
                start = time.perf_counter()
                subject()
                samples[name].append(time.perf_counter() - start)
        return {name: statistics.median(times[WARM_UP_RUNS:]) for name, times in samples.items()}


def npm_peer(package: str, version: str) -> list[str]:
    """The command of an npm package, installed on first use."""
    node, prefix = shutil.which("node"), PEERS / f"{package}-{version}"
    if not node:
        sys.exit(f"The peer {package} needs Node.js, which is not on PATH.")
    script = prefix / "node_modules/.bin" / package
    if not script.exists():
        install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", str(prefix)]
        subprocess.run([*install, f"{package}@{version}"], stdout=sys.stderr, check=True)
    return [node, os.path.realpath(script)]
