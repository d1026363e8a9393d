"""`capthook test`: run the inline tests of the project's own hooks."""

from __future__ import annotations

import click

from capthook.capabilities.grants import grant_command
from capthook.cli.output import json_option
from capthook.cli.trial_text import allow_option, finish, parse_allowed, verbose_option
from capthook.packs.lookup import Shelf, current_project
from capthook.packs.reading import Reading
from capthook.packs.sites import LOCAL_HOOKS
from capthook.packs.trial import Trial, try_pack
from capthook.paths import Paths


@click.command()
@allow_option
@verbose_option
@json_option
def command(allow: tuple[str, ...], verbose: bool, as_json: bool) -> None:
    """Run the inline tests in this project's .claude/hooks.

    They run confined, with what they hold in a session, plus `approve` and `rewrite`.

    \b
    Examples:
      capthook test
      capthook test --allow 'exec=ruff check'
    """
    paths = Paths.from_env()
    shelf = Shelf(paths, current_project(paths))
    reading = next((found for found in shelf.in_use() if found.site.kind == "local"), None)
    if reading is None:
        trial = Trial()
        advice = [
            f"No file in {shelf.project / LOCAL_HOOKS} mentions captain_hook. `capthook init` writes one."
        ]
    else:
        trial = try_pack(reading, parse_allowed(allow, reading.pack), shelf.project, paths)
        advice = _grant_advice(trial, reading)
    finish(trial, advice, as_json=as_json, verbose=verbose)


def _grant_advice(trial: Trial, reading: Reading) -> list[str]:
    missing = sorted({*reading.waiting, *(item for item in trial.needed if not reading.settled(item))})
    if not missing:
        return []
    return [
        "In a session these hooks are refused what you have not granted. For them to work there:",
        f"  {grant_command('local', missing)}",
        "  (Add --follow-updates to keep the grant while you edit them.)",
    ]
