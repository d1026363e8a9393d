"""The paths that a run writes, as its redirects and arguments tell."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from captain_hook.cmd import Run, Value

from .options import Options

# No call can name a longer path.
MAX_PATH = 8192

COPY = (
    "target-directory|t= no-target-directory|T no-clobber|n interactive|i backup|b suffix|S= "
    "recursive|r|R archive|a force|f symbolic|s no-dereference|h"
)
INSTALL = COPY + " mode|m= owner|o= group|g= directory|d"
RSYNC = (
    "dry-run|n exclude= include= filter|f= rsh|e= exclude-from= files-from= backup|b backup-dir= link-dest= "
    "chmod= chown= bwlimit= timeout= port= log-file= rsync-path= list-only no-clobber|ignore-existing"
)
CLONE = "branch|b= origin|o= depth= config|c= reference= jobs|j= filter= template="


class Write(NamedTuple):
    """`adds` keeps what is there, `replaces` puts other content in its place, and `empties` puts none."""

    how: Literal["adds", "replaces", "empties"]
    path: Value
    source: Value | None = None
    moves: bool = False


def writes(run: Run) -> list[Write]:
    found = list(WRITERS[run.name](run)) if run.name in WRITERS else []
    for redirect in run.redirects:
        if redirect.writes and redirect.target.text != "/dev/null":
            if redirect.op.endswith(">>") or redirect.op == "<>":
                found.append(Write("adds", redirect.target))
            else:
                found.append(Write("empties" if _prints_nothing(run) else "replaces", redirect.target))
    return found


def real_path(run: Run, value: Value, *, follow: bool = False) -> str | None:
    """Links are resolved in all but the last name, as `rm` and `mv` read a path."""
    text = run.locate(value).text
    return resolved(text, follow=follow) if text and len(text) <= MAX_PATH else None


def resolved(path: str, *, follow: bool = False) -> str:
    folder, name = os.path.split(path)
    if follow or name in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(folder), name)


def _prints_nothing(run: Run) -> bool:
    if run.name in ("echo", "printf"):
        return all(word in ("", "-n") for word in run.words)
    return run.name in (":", "true") or (run.name == "cat" and run.words == ("/dev/null",))


def _copy(run: Run) -> Iterator[Write]:
    options = Options(run.args, {"install": INSTALL, "rsync": RSYNC}.get(run.name or "", COPY))
    folder, sources = options.value("target-directory"), options.operands
    if options.has("directory dry-run list-only") or len(sources) < (1 if folder else 2):
        return
    target, sources = (folder, sources) if folder else (sources[-1], sources[:-1])
    path = real_path(run, target) or ""
    into = bool(folder) or len(sources) > 1 or str(target).endswith("/") or os.path.isdir(path)
    keeps = options.has("interactive backup") or (options.has("no-clobber") and run.name != "ln")
    if run.name == "ln":
        keeps, into = keeps or not options.has("force"), into and not os.path.islink(path)
    for source in (each for word in sources for each in matched(run, word)):
        inside = into and not options.has("no-target-directory")
        name = os.path.basename(str(source) if run.name == "rsync" else str(source).rstrip("/"))
        place = target / (name or ".") if inside else target
        if source.text == "/dev/null" and not keeps:
            yield Write("empties", place)
        else:
            yield Write("adds" if keeps else "replaces", place, source, moves=run.name == "mv")


def matched(run: Run, word: Value) -> list[Value]:
    """What the shell makes of a glob. One that matches nothing stays as it is."""
    if word.text is not None:
        return [word]
    return [Value(path) for path in run.locate(word).matches()] or [word]


def _tee(run: Run) -> Iterator[Write]:
    options = Options(run.args, "append|a")
    return (Write("adds" if options.has("append") else "replaces", path) for path in options.operands)


def _dd(run: Run) -> Iterator[Write]:
    for word in run.args:
        if word.prefix.startswith("of="):
            appends = any("append" in each for each in run.words if each.startswith("oflag="))
            blank = any(each.startswith("if=/dev/") and each != "if=/dev/stdin" for each in run.words)
            yield Write("adds" if appends else "empties" if blank else "replaces", word.removeprefix("of="))


def _truncate(run: Run) -> Iterator[Write]:
    options = Options(run.args, "size|s= reference|r=")
    grows = str(options.value("size")).startswith(("+", ">", "%"))
    return (Write("adds" if grows else "empties", path) for path in options.operands)


def _made(spec: str) -> Callable[[Run], Iterator[Write]]:
    return lambda run: (Write("adds", path) for path in Options(run.args, spec).operands)


def _output(spec: str) -> Callable[[Run], Iterator[Write]]:
    return lambda run: (Write("replaces", path) for path in Options(run.args, spec).values("output"))


def _in_place(run: Run) -> Iterator[Write]:
    options = Options(run.args, "in-place|i expression|e= file|f=")
    if options.has("in-place"):
        yield from (Write("adds", path) for path in options.operands[not options.has("expression file") :])


def _git(run: Run) -> Iterator[Write]:
    if run.words[:1] == ("clone",) and (operands := Options(run.args[1:], CLONE).operands):
        name = os.path.basename(str(operands[0]).rstrip("/")).removesuffix(".git")
        yield Write("adds", operands[1] if operands[1:] else Value(name))
    elif run.words[:1] == ("mv",):
        yield from (
            write._replace(how=_forced(run)) for write in _copy(replace(run, name="mv", argv=run.args))
        )


def _forced(run: Run) -> Literal["adds", "replaces"]:
    return "replaces" if Options(run.args, "force|f").has("force") else "adds"


WRITERS: dict[str | None, Callable[[Run], Iterator[Write]]] = {
    **dict.fromkeys(("cp", "mv", "ln", "install", "rsync"), _copy),
    **dict.fromkeys(("sed", "perl"), _in_place),
    "tee": _tee,
    "dd": _dd,
    "truncate": _truncate,
    "touch": _made("date|d= reference|r= t="),
    "mkdir": _made("mode|m="),
    "curl": _output("output|o= H= d= X= u= A= w= F="),
    "wget": _output("output|O|output-document="),
    "git": _git,
}
