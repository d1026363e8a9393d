"""What the runs before a destructive one do to the state that it meets.

Harm counts if it may have happened. A safeguard counts only if it must have.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator

from captain_hook.cmd import Kind, Run

from . import names
from .git_call import COMMITTING_VERBS, QUIET_VERBS, GitCall
from .repository import Repository
from .scene import Scene
from .writes import Write, real_path, writes

# They put no new content in a file, except as `writes` tells.
QUIET_PROGRAMS = frozenset(
    """: [ alias basename cat cd cmp column command cp curl cut date declare df diff dirname du echo egrep
    env exit export false fd fgrep file find grep head hostname id jq less ln local ls mapfile mkdir mktemp
    mv nl popd printenv printf ps pushd pwd read readlink realpath return rg rm rmdir sed seq set shift
    sleep sort stat tail tee test touch tr trap tree true type uname uniq unset wait wc which whoami
    awk break continue shopt""".split()  # noqa: SIM905
)
REWRITING_VERBS = ("rebase", "filter-branch", "filter-repo", "update-ref")
STASH = "include-untracked|u all|a keep-index|k patch|p staged|S message|m= pathspec-from-file="


def git_calls(call: GitCall) -> Iterator[GitCall]:
    """The earlier git commands that may concern the same repository."""
    scene = call.scene
    scene.spend(len(scene.earlier) // 8)
    for other in (GitCall.of(scene, run) for run in scene.earlier if run.name == "git"):
        if other.place.text is None or other.repository is call.repository:
            yield other


def is_sure(other: GitCall, call: GitCall) -> bool:
    return other.run in call.run.after and other.place.text is not None


def stash_verb(call: GitCall) -> str | None:
    first = "".join(map(str, call.args[:1]))
    return None if call.verb != "stash" else "push" if first[:1] in ("", "-") or first == "save" else first


def has_saved_files(call: GitCall, *, untracked: bool) -> bool:
    """Whether the line has just stashed or committed everything."""
    added = False
    for other in git_calls(call):
        # Unlike a commit, which a hook may refuse, a stash needs no `&&` to be relied on.
        unfailing = other.place.text and not (other.run.conditional or other.run.background)
        if stash_verb(other) == "push" and (is_sure(other, call) or unfailing):
            options = other.options(STASH)
            whole = options.words in ([], ["push"]) or options.words[0] == "save"
            partial = options.has("keep-index patch staged pathspec-from-file")
            if whole and not partial and (options.has("include-untracked all") or not untracked):
                return True
        elif other.verb == "add" and is_sure(other, call):
            options = other.options("all|A dry-run|n intent-to-add|N")
            at_top = options.words == ["."] and other.repository and other.folder == other.repository.top
            everything = at_top or (options.has("all") and not options.words)
            added = added or bool(everything and not options.has("dry-run intent-to-add"))
        elif other.verb == "commit" and is_sure(other, call):
            options = other.options("all|a message|m= file|F= dry-run author= C= c=")
            if (added or (options.has("all") and not untracked)) and not (
                options.words or options.has("dry-run")
            ):
                return True
    return False


def file_changer(call: GitCall, *, untracked: bool) -> Run | None:
    """An earlier run that may leave changed files, or untracked ones, which git cannot show yet."""
    assert call.repository
    for other in git_calls(call):
        if _leaves_files(other, untracked):
            return other.run
    for run in call.scene.earlier:
        if run.name != "git" and run.name not in QUIET_PROGRAMS:
            return run
        if run.name != "mkdir" and any(_shows(call.repository, run, write) for write in writes(run)):
            return run
    return None


def _shows(repository: Repository, run: Run, write: Write) -> bool:
    """Whether `git status` may list what is written."""
    if (path := real_path(run, write.path)) is None:
        return run.locate(write.path).kind is not Kind.TEMPORARY
    if not names.within(path, repository.top) or (names.is_tool_output(path) and not os.path.lexists(path)):
        return False
    return repository.ask("check-ignore", "-q", "--", path) is None


def _leaves_files(call: GitCall, untracked: bool) -> bool:
    options = call.options("hard keep soft staged|S cached no-commit|n squash")
    match call.verb:
        case "stash":
            return stash_verb(call) in ("pop", "apply", "branch")
        case "reset" if not options.has("hard keep"):
            return bool(options.operands) or (untracked and _has_new_staged_files(call))
        case "restore" if options.has("staged"):
            return untracked and _has_new_staged_files(call)
        case "rm":
            return untracked and options.has("cached")
        case "merge" | "pull" | "rebase" | "cherry-pick" | "revert":
            return options.has("no-commit squash")
        case "add":
            # What was untracked is now staged, where a hard reset reaches it.
            return not untracked and bool(call.repository and call.repository.status("-unormal"))
        case "reset" | "restore" | "checkout" | "switch" | "commit" | "submodule" | "clone" | "init":
            return False
    return call.verb not in QUIET_VERBS


def _has_new_staged_files(call: GitCall) -> bool:
    staged = call.repository.status("-uno") if call.repository else []
    return any(entry.code[0] == "A" for entry in staged)


def committer(call: GitCall) -> Run | None:
    """An earlier run that may add commits of its own to a branch."""
    for other in git_calls(call):
        if other.verb in COMMITTING_VERBS and not other.options("").has("ff-only abort"):
            return other.run
    return None


def rewriter(call: GitCall) -> Run | None:
    """An earlier run that may take commits off a branch."""
    for other in git_calls(call):
        options = other.options("amend")
        rewinds = other.verb == "reset" and any(_is_revision(other, word) for word in options.words[:1])
        if rewinds or options.has("amend orphan B C M") or other.verb in REWRITING_VERBS:
            return other.run
    return None


def _is_revision(call: GitCall, word: str) -> bool:
    return word != "HEAD" and not (call.place.text and os.path.exists(os.path.join(call.folder, word)))


def branch(call: GitCall) -> str | None:
    """The branch that the command will find checked out."""
    assert call.repository
    current = call.repository.branch
    for other in git_calls(call):
        if other.verb in ("checkout", "switch"):
            options = other.options("create|b|c|B|C|force-create|orphan=")
            named = options.texts("create") or (options.words[:1] if options.dashes is None else [])
            if named and (options.has("create") or not os.path.exists(os.path.join(other.folder, named[0]))):
                current = named[0]
    return current


def keepers(call: GitCall) -> list[str]:
    """Revisions that the line has surely put on a new branch or tag, merged or pushed."""
    kept: list[str] = []
    for other in git_calls(call):
        options = other.options("message|m= delete|d|D dry-run|n list|l squash no-commit create|b|c= X= s=")
        if not is_sure(other, call) or options.has("delete dry-run list squash no-commit"):
            continue
        if other.verb in ("branch", "tag", "push") and (options.words or other.verb == "push"):
            kept += [word.lstrip("+").partition(":")[0] for word in options.words[1:]] or ["HEAD"]
        elif other.verb == "merge":
            kept += options.words
        elif other.verb in ("checkout", "switch") and options.has("create"):
            kept += options.words or ["HEAD"]
    return [revision for revision in kept if revision and not revision.startswith("-")]


def makes(scene: Scene, path: str) -> bool:
    """Whether the line itself creates the path."""
    scene.spend(len(scene.earlier) // 8)
    written = (
        real_path(run, write.path) for run in scene.earlier for write in writes(run) if not write.moves
    )
    return not os.path.lexists(path) and path in written


def edit_under(scene: Scene, folder: str, takes: Callable[[str], bool]) -> Run | None:
    """An earlier run that brings new work into existing files at or below a path."""
    scene.spend(len(scene.earlier) // 8)
    reaches_any = takes(os.path.join(folder, "any.name")) and not names.is_disposable(folder)
    for run in scene.earlier:
        if reaches_any and run.name == "git" and stash_verb(GitCall.of(scene, run)) in ("pop", "apply"):
            return run
        added = [] if run.name in ("touch", "mkdir", "mv", "git") else writes(run)
        for path in filter(None, (real_path(run, write.path) for write in added if write.how == "adds")):
            reached = names.within(path, folder) and os.path.isfile(path) and takes(path)
            if reached and not (names.is_tool_output(path) or scene.authorship.has_made(path)):
                return run
    return None
