"""One PreToolUse call to a running supervisor with the builtin packs, timed as a whole process."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Bench, Row, npm_peer
from capthook.cli.client import NATIVE, fallback_program

PEER, PEER_VERSION = "cc-safety-net", "2.4.5"
FLOOR = "/bin/true"
TARGET = 1 / 15
COMMANDS = {"git status": None, "git push --force origin main": "deny"}


def measure(bench: Bench) -> Iterator[Row]:
    clients = {"C client": bench.client(program=[str(NATIVE)])} if NATIVE.exists() else {}
    clients["Python client"] = bench.client(program=fallback_program())
    guards = {**clients, PEER: [*npm_peer(PEER, PEER_VERSION), "hook", "--coding-cli"]}
    programs = {**guards, FLOOR: [shutil.which("true") or FLOOR]}
    for command, expected in COMMANDS.items():
        payload = bench.bash(command)
        for name, argv in guards.items():
            # A fast wrong answer is not a result.
            reply = json.loads(bench.call(argv, payload) or "{}")
            if reply.get("hookSpecificOutput", {}).get("permissionDecision") != expected:
                raise SystemExit(f"{name} answered `{command}` with {reply}")
        times = bench.medians({name: partial(bench.call, argv, payload) for name, argv in programs.items()})
        for name in clients:
            case = f"{name}, `{command}`"
            yield Row(case, times[name], PEER, times[PEER], TARGET if name == "C client" else None)
            yield Row(case, times[name], FLOOR, times[FLOOR])
