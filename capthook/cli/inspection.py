"""Load packs in their sandboxes, to learn their rules."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import trio

from capthook.errors import CapthookError
from capthook.packs.pack import Pack
from capthook.paths import Paths
from capthook.sandbox.frames import Loaded
from capthook.supervisor.engine import open_engine


def inspect_packs(
    paths: Paths, packs: Sequence[Pack], project: Path, environ: Mapping[str, str]
) -> list[tuple[Pack, Loaded | CapthookError]]:
    async def inspect_all() -> list[tuple[Pack, Loaded | CapthookError]]:
        found: list[tuple[Pack, Loaded | CapthookError]] = []
        async with open_engine(paths, environ) as engine:
            for pack in packs:
                try:
                    found.append((pack, await engine.inspect(pack, project)))
                except CapthookError as error:
                    found.append((pack, error))
        return found

    return trio.run(inspect_all)
