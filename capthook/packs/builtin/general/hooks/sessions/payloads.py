"""All that a tool call may run: its shell text, and the commands that other languages carry inside that."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from captain_hook import BaseHookEvent
from captain_hook.cmd import Run, evaluate, read_options

from .machine import script_of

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
_DO_SHELL = re.compile(r'(?:do (?:shell )?script|write text|doShellScript\()\s*"((?:[^"\\]|\\.)*+)"', re.I)
_INTERPRETER = re.compile(r"(python|node|bun|deno|perl|ruby)[\d.]*")
_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
# Strings come last, so that a call which is only quoted text is passed over.
_CALL = re.compile(
    rf"\b(?:os|process)\.kill(?P<group>pg)?\(\s*(?P<pid>-?\d+|os\.getppid\(\)|process\.ppid)\s*(?P<probe>,\s*0\s*\))?"
    rf"|(?:\bProcess\.|(?<![\w.]))kill[ (]\s*(?P<signal>[\w'\":]+)\s*(?:,|=>)\s*(?P<second>-?\d+|getppid)"
    rf"|{_STRING}"
)


def runs_of(evt: BaseHookEvent) -> list[Run]:
    if evt.cmd:
        return list(_with_carried(evt.cmd.plan.runs))
    tool = evt.tool_name or ""
    if _REMOTE_TOOL.search(tool):
        return []
    texts = _command_fields(evt.input.raw, bool(_SHELL_TOOL.search(tool) or _APPLESCRIPT_TOOL.search(tool)))
    if _APPLESCRIPT_TOOL.search(tool):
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


def _with_carried(runs: tuple[Run, ...], depth: int = 0) -> Iterator[Run]:
    for run in runs:
        yield run
        for text in _carried(run) if depth < NESTING_LIMIT else ():
            # In a subshell, so that it never counts as the line's own top level.
            yield from _with_carried(evaluate(f"eval {shlex.quote(text)}", run.cwd).runs, depth + 1)


def _carried(run: Run) -> Iterator[str]:
    if run.name == "osascript":
        yield from (re.sub(r"\\(.)", r"\1", text) for text in _DO_SHELL.findall(script_of(run)))
    elif run.name in ("at", "batch") and run.stdin is not None:
        yield str(run.stdin)
    elif run.name == "launchctl" and run.words[:1] in (("asuser",), ("bsexec",)):
        yield shlex.join(run.words[2:])
    elif run.name == "screen" and "stuff" in run.words[:-1]:
        yield re.sub(r"\\[nr]|\^M|\r", "\n", run.words[-1])
    elif run.name == "orca" and (
        text := read_options(run.args, "--text --command").value("--text --command")
    ):
        yield str(text)
    elif code := inline_code(run):
        yield from filter(None, map(_as_command, _CALL.finditer(code)))


def inline_code(run: Run) -> str:
    """The program that an interpreter is given on the line itself."""
    if not _INTERPRETER.fullmatch(run.name or ""):
        return ""
    given = read_options(run.args, "-c -e -E -m --eval --print", mixed=False)
    from_stdin = run.stdin is not None and not given.has("-m") and given.words[:1] in ([], ["-"])
    return "\n".join(map(str, given.values("-c -e -E --eval --print"))) or (str(run.stdin) * from_stdin)


def _as_command(call: re.Match[str]) -> str | None:
    pid = call["pid"] or call["second"]
    if pid is None or call["probe"] or call["signal"] == "0":
        return None
    return f"kill -- {'-' * bool(call['group'])}{'$PPID' if 'ppid' in pid else pid}"
