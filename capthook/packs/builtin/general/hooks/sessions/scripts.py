"""Code in other languages that the line holds. Only plain calls are read, and never strings or comments."""

from __future__ import annotations

import re
from collections.abc import Iterator

from captain_hook.cmd import Run, Value

from . import pids
from .offence import Offence, Scene

SWEEPS = Offence("signals processes from a list, whoever started them", pids.STOP_YOUR_OWN)
# A closing quote is optional, or each unclosed one would be searched for to the end again.
_DATA = re.compile(
    r"""(?s:("{3}|'{3}).*?(?:\1|\Z))|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`[^`]*+`?|(?:# |//).*"""
)
_TARGET = r"(?P<target>-?\d{1,9}\b|[\w.$()]{1,80})"
_PID_FIRST = re.compile(rf"\bkill(?P<group>pg)?\( ?{_TARGET}(?: ?, ?(?P<signal>\w+))?")
_SIGNAL_FIRST = re.compile(rf"\bkill[ (](?P<signal>[\w:-]{{1,12}}) ?(?:,|=>) ?(?P<group>){_TARGET}")
_LISTS_PROCESSES = re.compile(r"""pgrep|pidof|lsof|process_iter|/proc\b|['"`]ps\b""")
_PRINTS_A_KILL = re.compile(r"""["/|#] ?(?:sudo |xargs )?(?:p?kill|killall)\b""")


def interpreter(scene: Scene, run: Run) -> Iterator[Offence]:
    whole = scene.code[run]
    code = _DATA.sub("_", whole)
    if "process_iter" in code and re.search(r"\.(?:kill|terminate)\(", code):
        yield SWEEPS
    for call in (_SIGNAL_FIRST if (run.name or "").startswith(("perl", "ruby")) else _PID_FIRST).finditer(
        code
    ):
        target = call["target"]
        if call["signal"] == "0":
            continue
        if "ppid" in target:
            yield pids.HITS_THE_AGENT
        elif re.fullmatch(r"-?\d+", target):
            yield from pids.strangers([Value("-" * bool(call["group"]) + target)], groups=True)
        elif _LISTS_PROCESSES.search(whole):
            yield SWEEPS


def awk(scene: Scene, run: Run) -> Iterator[Offence]:
    if any(_PRINTS_A_KILL.search(word) and re.search(r'system ?\(|\| ?"', word) for word in run.words):
        yield SWEEPS


def generated(scene: Scene, run: Run) -> Iterator[Offence]:
    """A shell that is fed `kill` commands which `awk` or `sed` made out of a listing."""
    maker = run.argv[0].producer
    if maker and maker.name in ("awk", "gawk", "sed", "jq") and any(map(_PRINTS_A_KILL.search, maker.words)):
        yield SWEEPS
