"""All that a tool call may run: its shell text, and the commands that other languages carry inside that."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from captain_hook import BaseHookEvent
from captain_hook.cmd import Kind, Run, evaluate, read_options

from .scripts import code_of

NESTING_LIMIT = 4
FIELD_DEPTH_LIMIT = 8
_COMMAND_FIELD = re.compile(
    r"(?:shell_?|bash_?|startup_?)?(?:cmd|commands?)(?:_?line)?|script|argv|exec", re.I
)
# These hold a command only in a tool that drives a terminal or a shell.
_TYPED_FIELD = re.compile(r"text|input|keys|code|chars|stdin", re.IGNORECASE)
_SHELL_TOOL = re.compile(r"term|tmux|shell|bash|pty|process", re.IGNORECASE)
_APPLESCRIPT_TOOL = re.compile(r"apple_?script|osascript", re.IGNORECASE)
_REMOTE_TOOL = re.compile(r"ssh|docker|k8s|kube|container|remote|redis", re.IGNORECASE)
_DO_SHELL = re.compile(r'(?:do (?:shell )?script|write text|doShellScript\()\s*"((?:[^"\\]|\\.)*+)', re.I)


def runs_of(evt: BaseHookEvent) -> list[Run]:
    if evt.cmd:
        return list(_with_carried(evt.cmd.plan.runs))
    tool = evt.tool_name or ""
    if _REMOTE_TOOL.search(tool):
        return []
    texts = _command_fields(evt.input.raw, bool(_SHELL_TOOL.search(tool) or _APPLESCRIPT_TOOL.search(tool)))
    if "kill" in tool.lower() and isinstance(pid := evt.input.raw.get("pid"), int | str):
        texts = iter([shlex.join(["kill", "--", str(pid)])])
    elif _APPLESCRIPT_TOOL.search(tool):
        texts = (shlex.join(["osascript", "-e", text]) for text in texts)
    return [run for text in texts for run in _with_carried(evaluate(text, evt.cwd).runs)]


def _command_fields(value: Any, types: bool, depth: int = 0) -> Iterator[str]:
    if depth > FIELD_DEPTH_LIMIT:
        return
    if isinstance(value, list):
        for item in value:
            yield from _command_fields(item, types, depth + 1)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            if _COMMAND_FIELD.fullmatch(key) or (types and _TYPED_FIELD.fullmatch(key)):
                yield from _as_lines(key, item, value.get("args") or value.get("arguments"))
            yield from _command_fields(item, types, depth + 1)


def _as_lines(key: str, value: Any, arguments: Any) -> Iterator[str]:
    if isinstance(value, str):
        rest = shlex.join(map(str, arguments)) if isinstance(arguments, list) else arguments
        yield f"{value} {rest}" if isinstance(rest, str) else value
    elif isinstance(value, list) and all(isinstance(word, str | int) for word in value):
        yield from map(str, value) if key.lower() == "commands" else [shlex.join(map(str, value))]


def _with_carried(runs: Sequence[Run], depth: int = 0) -> Iterator[Run]:
    for at, run in enumerate(runs):
        yield run
        texts = _shell_scripts(code_of(run, runs[:at])) if run.name == "osascript" else _carried(run)
        for text in texts if depth < NESTING_LIMIT else ():
            # Behind `eval`, it never counts as the line's own top level.
            yield from _with_carried(evaluate(f"eval {shlex.quote(text)}", run.cwd).runs, depth + 1)


def _shell_scripts(applescript: str) -> Iterator[str]:
    return (re.sub(r"\\(.)", r"\1", text) for text in _DO_SHELL.findall(applescript))


def _carried(run: Run) -> Iterator[str]:
    if run.name is None and run.argv[0].kind is Kind.GLOB:
        yield from (shlex.join([path, *run.words]) for path in run.locate(run.argv[0]).matches(limit=1))
    elif run.name in ("at", "batch") and run.stdin is not None:
        yield str(run.stdin)
    elif run.name == "launchctl" and run.words[:1] in (("asuser",), ("bsexec",)):
        yield shlex.join(run.words[2:])
    elif run.name in ("yarn", "pnpm", "bun") and run.words[:1] in (("kill-port",), ("fkill",)):
        yield shlex.join(run.words)
    elif run.name == "screen" and "stuff" in run.words[:-1]:
        yield re.sub(r"\\[nr]|\^M|\r", "\n", run.words[-1])
    elif run.name == "orca":
        yield from map(str, read_options(run.args, "--text --command").values("--text --command"))
