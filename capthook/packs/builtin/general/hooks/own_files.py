"""Note the files that the agent makes, so that it may delete them again."""

from __future__ import annotations

import hashlib
import os
import re

from captain_hook import Allow, BaseHookEvent, Event, Input, Tool, on
from captain_hook.cmd import is_scratch

from .losses import names
from .losses.scene import Scene
from .losses.writes import real_path, resolved, writes

MAY_WRITE = re.compile(r">(?!&|\s*/dev/)|\b(clone|cp|curl|dd|install|ln|mkdir|mv|rsync|sed|tee|touch|wget)\b")

# A written path, and the path that is moved there, if one is.
Written = tuple[str, str | None]


@on(
    Event.PreToolUse | Event.PostToolUse | Event.PostToolUseFailure,
    id="own-files",
    only_if=[Tool("Bash", "Write")],
    respect_gitignore=False,
    tests={Input(command="echo 1 > probe.txt"): Allow(), Input(file="probe.txt", content="1"): Allow()},
)
def own_files(evt: BaseHookEvent) -> None:
    """Remember which files the agent made, which the deletion guard then lets it delete."""
    if not (written := written_by(evt)):
        return
    from .losses.authorship import Authorship, Intent

    call = hashlib.sha256((evt.cmd.raw or str(evt.file)).encode(errors="replace")).hexdigest()[:16]
    with evt.ctx.s[Authorship].mutate() as authorship:
        if evt.event is not Event.PreToolUse:
            authorship.settle(call)
            response = getattr(evt, "tool_response", None)
            if evt.file and isinstance(response, dict) and response.get("type") == "create":
                authorship.add([written[0][0]])
            return
        scene = Scene(evt)
        fills = [
            path for path, moved in written if moved and not (is_scratch(moved) or authorship.has_made(moved))
        ]
        own = [path for path, _ in written if path not in fills]
        makes = [new for path in own for new in new_paths(scene, path)]
        authorship.pending.append(Intent(call=call, makes=makes, writes=own, fills=fills))


def written_by(evt: BaseHookEvent) -> list[Written]:
    if evt.file:
        return [(resolved(os.path.join(evt.cwd or "/", evt.file.path)), None)]
    if not MAY_WRITE.search(evt.cmd.raw):
        return []
    found = [
        (
            real_path(run, write.path),
            real_path(run, write.source) or "/" if write.moves and write.source else None,
        )
        for run in evt.cmd.plan.runs
        for write in writes(run)
    ]
    return [
        (path, moved)
        for path, moved in found
        if path and not (path.startswith("/dev/") or is_scratch(path) or names.is_tool_output(path))
    ]


def new_paths(scene: Scene, path: str) -> list[str]:
    """The path if it is new, and the new folders above it in the project."""
    steps = names.lineage(path, scene.project) if names.within(path, scene.project) else [path]
    return [step for step in steps if not os.path.lexists(step)]
