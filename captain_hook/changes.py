"""The files that a command line overwrites or removes, as far as its words tell."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from captain_hook.cmd import Given, Plan, Run, Value, read_options


@dataclass(frozen=True)
class Change:
    """`target` is absolute where that is known, and may be a glob."""

    run: Run
    target: Value
    # The entry itself goes, so a link is not followed. Otherwise its content changes.
    removes: bool = False
    # If the target is a folder, all that is in it goes too.
    tree: bool = False
    # What is copied, moved or linked there.
    source: Value | None = None


def changes(plan: Plan) -> Iterator[Change]:
    """In the order of the line. What a script or an unlisted program writes by itself is not seen."""
    for run in plan:
        yield from (Change(run, run.locate(each.target)) for each in run.redirects if each.writes)
        name = run.name or ""
        # Homebrew installs the GNU tools as `gsed`, `gcp` and so on.
        if reader := _READERS.get(name) or _READERS.get(name.removeprefix("g")):
            yield from reader(run)


def _written(run: Run, values: Sequence[Value | None]) -> Iterator[Change]:
    return (Change(run, run.locate(value)) for value in values if value is not None)


def _operands(run: Run, valued: str = "") -> Iterator[Change]:
    return _written(run, read_options(run.args, valued).operands)


def _output(run: Run, flags: str, valued: str = "") -> Iterator[Change]:
    return _written(run, [read_options(run.args, f"{flags} {valued}").value(flags)])


def _dd(run: Run) -> Iterator[Change]:
    return _written(run, [word.removeprefix("of=") for word in run.args if word.prefix.startswith("of=")])


def _patch(run: Run) -> Iterator[Change]:
    given = read_options(run.args, "-i -p -o -d -r -F -z --input --strip --output --directory")
    target = given.value("-o --output") or next(iter(given.operands), None)
    return _written(run, [] if given.has("--dry-run") else [target])


def _in_place(run: Run, scripts: str, valued: str = "", attached: str = "") -> Iterator[Change]:
    """The first operand is the script, unless one of the `scripts` options gave it."""
    given = read_options(run.args, f"{scripts} {valued}", f"-i {attached}")
    if given.has("-i --in-place --inplace"):
        # BSD sed takes `-i ''`.
        operands = [word for word in given.operands if word.text != ""]
        yield from _written(run, operands if given.has(scripts) else operands[1:])


def _awk(run: Run) -> Iterator[Change]:
    given = read_options(run.args, "-i -f -v -F -e --include --file --assign --source")
    if str(given.value("-i --include")).startswith("inplace"):
        yield from _written(run, given.operands[not given.has("-f -e --file --source") :])


def _yq(run: Run) -> Iterator[Change]:
    given = read_options(run.args, "-o -p -I")
    return _written(run, given.operands[-1:] if given.has("-i --inplace --in-place") else [])


def _remove(run: Run, tree: bool = False) -> Iterator[Change]:
    given = read_options(run.args)
    tree = tree or given.has("-r -R --recursive")
    return (Change(run, run.locate(word), removes=True, tree=tree) for word in given.operands)


def _transfer(run: Run, valued: str = "", keeps: str = "-n --no-clobber") -> Iterator[Change]:
    """cp, mv, ln and install. With one of the `keeps` options they overwrite nothing."""
    given = read_options(run.args, f"-t -S --target-directory --suffix {valued}")
    sources, folder = given.operands, given.value("-t --target-directory")
    if folder is None and len(sources) < 2:
        return
    destination = run.locate(sources.pop() if folder is None else folder)
    into = not given.has("-T --no-target-directory") and os.path.isdir(destination.text or "")
    for source in map(run.locate, sources):
        if (run.name or "").endswith("mv"):
            yield Change(run, source, removes=True, tree=True)
        if not given.has(keeps):
            yield from _arrivals(run, source, destination, into)


def _arrivals(run: Run, source: Value, destination: Value, into: bool) -> Iterator[Change]:
    # Only a copy writes through a link that is in its way.
    removes = not (run.name or "").endswith("cp")
    if not into:
        yield Change(run, destination, removes, source=source)
        return
    for path in [source.text] if source.text else source.matches():
        yield Change(run, destination / os.path.basename(path.rstrip("/")), removes, source=Value(path))


def _rsync(run: Run) -> Iterator[Change]:
    given = read_options(run.args, "-e -f --rsh --filter --exclude --include --exclude-from --files-from")
    if len(given.operands) < 2 or given.has("-n --dry-run --ignore-existing"):
        return
    *sources, destination = map(run.locate, given.operands)
    for source in sources:
        # A closing slash stands for the folder's content.
        into = os.path.isdir(destination.text or "") and not str(source).endswith("/")
        yield from _arrivals(run, source, destination, into)


def _git(run: Run) -> Iterator[Change]:
    folder, words = run.directory, iter(run.args)
    for word in words:
        if word.text in ("-C", "-c", "--git-dir", "--work-tree"):
            value = next(words, Value(""))
            folder = folder / value if word.text == "-C" else folder
        elif not str(word).startswith("-"):
            given = read_options(list(words), "-s -b -B --source")
            yield from _git_verb(run, str(word), given, folder)


def _git_verb(run: Run, verb: str, given: Given, folder: Value) -> Iterator[Change]:
    index_only = given.has("--cached --staged -S") and not given.has("--worktree -W")
    if verb in ("rm", "mv", "restore", "checkout") and not index_only and not given.has("-n --dry-run"):
        for position, word in enumerate(given.operands, 1):
            whole = verb == "rm" or (verb == "mv" and position < len(given.operands))
            yield Change(run, folder / word, removes=True, tree=whole)


_READERS: dict[str, Callable[[Run], Iterator[Change]]] = {
    "tee": _operands,
    "sponge": _operands,
    "truncate": partial(_operands, valued="-s -r --size --reference"),
    "shred": partial(_operands, valued="-n -s --iterations --size --random-source"),
    "sort": partial(_output, flags="-o --output", valued="-k -t -S -T"),
    "curl": partial(_output, flags="-o --output", valued="-A -b -d -F -H -u -w -X"),
    "wget": partial(_output, flags="-O --output-document"),
    "dd": _dd,
    "patch": _patch,
    "sed": partial(_in_place, scripts="-e -f --expression --file", valued="-l --line-length"),
    "perl": partial(_in_place, scripts="-e -E", attached="-M -m -I -F -x"),
    "ruby": partial(_in_place, scripts="-e", valued="-r -I", attached="-F"),
    "awk": _awk,
    "yq": _yq,
    "rm": _remove,
    "unlink": _remove,
    "trash": partial(_remove, tree=True),
    "cp": _transfer,
    "mv": _transfer,
    "ln": partial(_transfer, keeps=""),
    "install": partial(_transfer, valued="-m -o -g --mode --owner --group", keeps="-d --directory"),
    "rsync": _rsync,
    "git": _git,
}
# The programs whose arguments are read.
PROGRAMS = tuple(_READERS)
