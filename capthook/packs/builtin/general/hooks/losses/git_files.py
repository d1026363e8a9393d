"""The git commands that discard changes to files, or untracked files."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable, Sequence

from captain_hook.cmd import Value

from . import earlier, git_refs, listings, names
from .git_call import GitCall
from .loss import Loss, Unchecked, listed, shown
from .options import Options
from .repository import CONFLICTS, Entry
from .targets import targets
from .worth import Target, is_lock_file, loss_of
from .writes import matched

CHECKOUT = "force|f b= B= orphan= merge|m patch|p track|t detach|d conflict= pathspec-from-file="
SWITCH = "force|f|discard-changes create|c= force-create|C= orphan= merge|m detach|d conflict="
RESTORE = "source|s= staged|S worktree|W patch|p ours theirs merge|m conflict= pathspec-from-file="
CLEAN = "force|f dry-run|n interactive|i exclude|e= quiet|q"


def discarded(
    call: GitCall,
    paths: Sequence[Value] = (),
    risks: Callable[[Entry], bool] = lambda entry: entry.uncommitted,
) -> Loss | None:
    """The changes that go when these paths, or all paths, are put back."""
    if (repository := call.repository) is None:
        return None
    specs = _pathspecs(call, paths)
    if paths and not specs:
        return None
    if not earlier.has_saved_files(call, untracked=False):
        entries = repository.status("-uno", "--", *specs, folder=call.folder)
        if lost := [call.scene.name(e.path) for e in entries if risks(e) and not is_lock_file(e.path)]:
            return Loss(
                f"discard uncommitted changes to {listed(lost)}",
                "Put them aside with `git stash push`, which also leaves the files as they were committed.",
            )
    if not (specs and all(map(is_lock_file, specs))):
        _require_steady(call, untracked=False)
    return None


def _require_steady(call: GitCall, *, untracked: bool) -> None:
    if cause := earlier.file_changer(call, untracked=untracked):
        raise Unchecked(f"`{shown(cause.source)}` may change files first")


def _pathspecs(call: GitCall, paths: Sequence[Value]) -> list[str]:
    """A word that is not known may be any path."""
    specs = []
    for path in paths:
        lines = listings.lines(call.scene, path.producer) if path.producer else None
        words = matched(call.run, path) if lines is None else map(path.filled, lines)
        specs += [":/" if word.pattern is None else word.text or word.pattern for word in words]
    top = call.repository.top if call.repository else "/"
    inside = [
        s
        for s in specs
        if s.startswith(":") or names.within(os.path.realpath(os.path.join(call.folder, s)), top)
    ]
    return [spec for spec in inside if spec]


def _paths(options: Options, operands: list[Value]) -> list[Value]:
    return (
        [Value(":/")]
        if options.has("pathspec-from-file") or (options.has("patch") and not operands)
        else operands
    )


def _overwritten(call: GitCall, revision: str | None, paths: Sequence[Value] = ()) -> Loss | None:
    """Changes that go when files are taken from a commit, and untracked files that are in their way."""
    loss = discarded(call, paths)
    if loss or revision in (None, "HEAD") or call.repository is None:
        return loss
    entries = call.repository.status("-unormal", "--", *_pathspecs(call, paths), folder=call.folder)
    untracked = [entry.path for entry in entries if entry.code == "??"]
    if not untracked or earlier.has_saved_files(call, untracked=True):
        return None
    there = call.repository.ask("ls-tree", "-r", "-z", "--name-only", revision or "", "--", *untracked) or ""
    clashing = [Target(os.path.join(call.repository.top, name)) for name in there.split("\0") if name]
    return loss_of(call.scene, clashing, "overwrite")


def _revision(words: Sequence[Value]) -> str | None:
    return next((word.text for word in words[:1] if not word.prefix.startswith("-")), None)


def reset(call: GitCall) -> Loss | None:
    options = call.options("hard merge keep soft mixed")
    if options.has("hard"):
        return _overwritten(call, _revision(options.operands)) or git_refs.rewound(call, options.operands[:1])
    return None


def checkout(call: GitCall) -> Loss | None:
    options = call.options(CHECKOUT)
    operands, split = options.operands, options.dashes
    if split is None and operands and not options.has("b B orphan detach track"):
        split = int(_names_a_commit(call, operands[0], alone=len(operands) == 1 and not options.has("force")))
    revision, paths = (operands, []) if split is None else (operands[:split], operands[split:])
    if paths := _paths(options, paths):
        if revision:
            return _overwritten(call, _revision(revision), paths)
        return discarded(call, paths, lambda entry: entry.edited)
    forced = _overwritten(call, _revision(revision)) if options.has("force") else None
    return forced or git_refs.recreated(call, options.value("B"), revision)


def _names_a_commit(call: GitCall, word: Value, *, alone: bool) -> bool:
    if word.text is None:
        producer = word.producer and listings.unfiltered(word.producer)[0]
        lists_files = producer and (
            producer.name != "git" or {"diff", "ls-files", "status"} & {*producer.words}
        )
        return word.pattern is None and not (
            lists_files and producer and producer.name in ("git", "find", "ls")
        )
    if word.text.startswith((".", ":", "/")) or "*" in word.text:
        return False
    # A lone word that names no file discards nothing, whatever it is.
    if alone and not os.path.lexists(os.path.join(call.place.text or "/nowhere", word.text)):
        return True
    return call.repository is None or call.repository.is_commit(word.text) or not _is_file(call, word.text)


def _is_file(call: GitCall, name: str) -> bool:
    return bool(call.repository and call.repository.ask("ls-files", "--", name, folder=call.folder))


def switch(call: GitCall) -> Loss | None:
    options = call.options(SWITCH)
    forced = _overwritten(call, _revision(options.operands)) if options.has("force") else None
    return forced or git_refs.recreated(call, options.value("force-create"), options.operands)


def restore(call: GitCall) -> Loss | None:
    options = call.options(RESTORE)
    paths = _paths(options, options.operands)
    if not paths or (options.has("staged") and not options.has("worktree")):
        return None
    if options.has("staged"):
        return _overwritten(call, _revision(options.values("source")), paths)
    return discarded(call, paths, lambda e: e.edited or (options.has("source") and e.code in CONFLICTS))


def rm(call: GitCall) -> Loss | None:
    options = call.options("force|f cached dry-run|n pathspec-from-file=")
    paths = _paths(options, options.operands)
    return (
        discarded(call, paths)
        if paths and options.has("force") and not options.has("cached dry-run")
        else None
    )


def read_tree(call: GitCall) -> Loss | None:
    options = call.options("reset dry-run|n")
    return (
        discarded(call) if options.has("reset") and options.has("u") and not options.has("dry-run") else None
    )


def checkout_index(call: GitCall) -> Loss | None:
    options = call.options("force|f all|a stdin prefix= temp")
    paths = [Value(".")] if options.has("all stdin") else options.operands
    if paths and options.has("force") and not options.has("prefix temp"):
        return discarded(call, paths, lambda entry: entry.edited)
    return None


def apply(call: GitCall) -> Loss | None:
    """`git diff | git apply -R` is a checkout by another name."""
    options, source = call.options("reverse|R check cached stat"), call.run.upstream
    if not (source and source.name == "git" and options.has("reverse")) or options.has("check cached stat"):
        return None
    diff = GitCall.of(call.scene, source)
    if diff.verb != "diff":
        return None
    operands = [word for word in diff.options("").operands if word.text != "HEAD"]
    return discarded(call, operands)


def submodule(call: GitCall) -> Loss | None:
    options = call.options("force|f all jobs|j= depth= reference=")
    if options.words[:1] in (["deinit"], ["update"]) and options.has("force"):
        return discarded(
            call, options.operands[1:], lambda entry: entry.edited and _is_dirty(call, entry.path)
        )
    return None


def _is_dirty(call: GitCall, folder: str) -> bool:
    inner = call.scene.repository(folder)
    return bool(inner and inner.top == folder and inner.status("-unormal"))


def clean(call: GitCall) -> Loss | None:
    options = call.options(CLEAN)
    if options.has("dry-run") or (repository := call.repository) is None:
        return None
    if not options.has("force interactive") and call.setting("clean.requireForce") not in (
        "false",
        "no",
        "0",
    ):
        return None
    flags = [f"-{letter}" for letter in "dxX" if options.has(letter)]
    flags += ["-f"] * sum(str(word).count("f") for word in call.args if word.prefix.startswith("-"))
    flags += [f"--exclude={value.text}" for value in options.values("exclude") if value.text]
    specs = _pathspecs(call, options.operands)
    if options.operands and not specs:
        return None
    listing = repository.read("clean", "-n", *flags, "--", *specs, folder=call.folder)
    doomed = [_unquoted(line[13:]) for line in listing.splitlines() if line.startswith("Would remove ")]
    if earlier.has_saved_files(call, untracked=True):
        doomed = [name for name in doomed if repository.ask("check-ignore", "--", name, folder=call.folder)]
    named = {os.path.normpath(os.path.join(call.folder, spec)) for spec in specs}
    paths = [os.path.normpath(os.path.join(call.folder, name)) for name in doomed]
    loss = loss_of(call.scene, [Target(path, named=path in named) for path in paths], area=repository.top)
    if loss is None and not options.has("X") and not (specs and all(map(names.is_disposable, named))):
        _require_steady(call, untracked=True)
    return loss


def _unquoted(name: str) -> str:
    """Git prints an unusual name as a C string."""
    if not name.startswith('"'):
        return name
    return os.fsdecode(codecs.decode(os.fsencode(name[1:-1]), "unicode_escape").encode("latin-1"))


def worktree(call: GitCall) -> Loss | None:
    options = call.options("force|f b= B= reason=")
    if options.words[:1] == ["add"]:
        return git_refs.recreated(call, options.value("B"), options.operands[2:])
    if options.words[:1] != ["remove"] or not options.operands[1:] or call.repository is None:
        return None
    word, listing = options.operands[1], call.repository.read("worktree", "list", "--porcelain").splitlines()
    linked = [line.removeprefix("worktree ") for line in listing if line.startswith("worktree ")][1:]
    if word.text is None and not options.has("force"):
        return None
    named = {target.path for target in targets(call.scene, call.run, call.place / word)}
    for top in (each for each in linked if each in named or each.endswith(f"/{word}")):
        # Unforced, git refuses to lose anything but ignored files.
        if (tree := call.scene.repository(top)) and (options.has("force") or not tree.status("-unormal")):
            files = Target(top, lambda path: "/.git/" not in path, named=False)
            return loss_of(call.scene, [files], area=top)
    return None
