"""Play sessions to today's rules and, if there is one, to a candidate's."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import msgspec
import trio

from capthook.claude.past_events import PastSession, Raised, Written, past_environment
from capthook.claude.payloads import Payload
from capthook.claude.recordings import Recording
from capthook.errors import CapthookError
from capthook.insight.inventory import is_named, is_pack_named
from capthook.packs.pack import ActivePacks
from capthook.paths import Paths
from capthook.replay.candidates import Comparison
from capthook.replay.past import Past
from capthook.replay.rulebook import Rulebook, open_rulebook
from capthook.replay.tally import Tally

# A session's events go one by one, since each may depend on the last. Sessions go side by side, so
# that we read one while workers judge another.
LANES = 4
LINES_PER_BREATH = 256


@dataclass(frozen=True)
class Plan:
    paths: Paths
    environ: Mapping[str, str]
    project: Path
    rules: ActivePacks | Comparison
    transcripts: Sequence[Path]
    # For each rule; 0 keeps all.
    examples: int = 3
    models: bool = False
    # The rules or packs to list; empty for all.
    listed: Sequence[str] = ()


@dataclass(frozen=True)
class Replay:
    tally: Tally
    # Today's, then the candidate's.
    rulebooks: list[Rulebook]


def replay(plan: Plan, progress: Callable[[int], None] = lambda _: None) -> Replay:
    """`progress` is told how many more bytes have been read."""
    return trio.run(_replay, plan, progress)


async def _replay(plan: Plan, progress: Callable[[int], None]) -> Replay:
    rules = plan.rules
    sides = [rules.before, rules.after] if isinstance(rules, Comparison) else [rules]
    async with contextlib.AsyncExitStack() as stack:
        rulebooks = [
            await stack.enter_async_context(
                open_rulebook(plan.paths, plan.environ, side, plan.project, models=plan.models)
            )
            for side in sides
        ]
        if isinstance(rules, Comparison):
            _require_loaded(rules, *rulebooks)
        player, waiting = _Player(plan, rulebooks, progress), iter(plan.transcripts)
        async with trio.open_nursery() as nursery:
            for _ in range(LANES):
                nursery.start_soon(player.play_all, waiting)
        return Replay(player.tally, rulebooks)


def _require_loaded(comparison: Comparison, before: Rulebook, after: Rulebook) -> None:
    if broken := [text for pack, text in after.load_failures if (pack, text) not in before.load_failures]:
        raise CapthookError(
            "\n".join([f"{comparison.name} does not load, so nothing was replayed.", *broken])
        )


def _listed(plan: Plan, rulebooks: list[Rulebook]) -> set[tuple[str, str]] | None:
    known = {key for book in rulebooks for key in book.rules}
    listed = set()
    for name in plan.listed:
        if not (found := {key for key in known if is_named(name, *key) or is_pack_named(name, key[0])}):
            close = difflib.get_close_matches(name, sorted({rule for _, rule in known}), n=2)
            advice = f"Did you mean {' or '.join(close)}?" if close else "`capthook rules` lists them."
            raise CapthookError(f"no rule or pack in this replay is called `{name}`. {advice}")
        listed |= found
    return listed or None


class _Player:
    def __init__(self, plan: Plan, rulebooks: list[Rulebook], progress: Callable[[int], None]) -> None:
        self.tally = Tally(plan.examples, _listed(plan, rulebooks))
        self._plan = plan
        self._rulebooks = rulebooks
        self._progress = progress
        # Workers notice a change of environment by its identity.
        self._environment = lru_cache(16)(lambda entry: past_environment(plan.environ, plan.project, entry))

    async def play_all(self, waiting: Iterator[Path]) -> None:
        for path in waiting:
            folder, entrypoint = Recording(path).origin()
            moved = self._relocation(Path(folder))
            session = PastSession(path, moved)
            if await self._play(session, self._environment(entrypoint)):
                self.tally.sessions += 1
                self.tally.moved_sessions += bool(moved)
            for file, flaw in session.flaws():
                self.tally.add_flaw(file, flaw)

    async def _play(self, session: PastSession, env: Mapping[str, str]) -> bool:
        """Returns whether it held a conversation."""
        past, spoke = Past(session.main), False
        in_session: set[object] = set()
        with contextlib.ExitStack() as stack:
            sides = [(book, stack.enter_context(book.session(past))) for book in self._rulebooks]
            for number, moment in enumerate(session.moments()):
                if number % LINES_PER_BREATH == 0:
                    await trio.lowlevel.checkpoint()
                if isinstance(moment, Written):
                    past.add(moment)
                    self._progress(moment.line.size)
                elif moment.happened:
                    spoke = True
                    past.witness(moment)
                    self.tally.see(moment)
                    if any(book.listens_to(moment.name) for book in self._rulebooks):
                        payload = _payload(moment)
                        *before, after = [await book.judge(payload, own, env) for book, own in sides]
                        self.tally.add(moment, before[0] if before else None, after, in_session)
        return spoke

    def _relocation(self, folder: Path) -> tuple[str, str] | None:
        """A session from another checkout is read as if it had run in this one."""
        project = self._plan.project
        # Moving a folder that holds the project or the home would change what commands mean.
        is_wide = any(kept.is_relative_to(folder) for kept in (project, self._plan.paths.home))
        if not folder.is_absolute() or is_wide or folder.is_relative_to(project):
            return None
        return str(folder), str(project)


def _payload(event: Raised) -> Payload:
    return Payload(event.name, event.fields, msgspec.json.encode(event.fields))
