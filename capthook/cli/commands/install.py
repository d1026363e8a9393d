"""`capthook install`: wire capthook into Claude Code for this user."""

import os
import textwrap
from collections.abc import Iterator
from pathlib import Path

import click

from capthook.claude.events import TIMEOUTS
from capthook.claude.settings import add_hooks, user_settings
from capthook.claude.settings_schema import read_as_claude
from capthook.cli.client import NATIVE, keep_client, packaged_client
from capthook.cli.output import say
from capthook.cli.wiring import editing_user_settings, offer_marketplace
from capthook.config import load_config
from capthook.errors import CapthookError
from capthook.files import UnreadableFile
from capthook.insight.inventory import read_inventory
from capthook.packs.pack import ActivePacks
from capthook.packs.reading import read_pack
from capthook.packs.sites import builtin_sites
from capthook.paths import Paths
from capthook.service import lifecycle
from capthook.service.managers import ManagerError


@click.command()
@click.option("--no-service", is_flag=True, help="Install no systemd or launchd service.")
def command(no_service: bool) -> None:
    """Make Claude Code call capthook, in every project.

    It adds hooks to your settings.json and keeps all else in that file. Run it again when your PATH
    has changed: the programs that packs run are looked up on the PATH that it records.

    \b
    Examples:
      capthook install
      capthook install --no-service   in a container, for one
    """
    paths = Paths.from_env()
    if wire(paths):
        lifecycle.retire(os.environ)
    say("The first hook call starts the supervisor." if no_service else install_service())
    if packaged_client() != NATIVE:
        say("This build had no C compiler, so the Python client is used. It is a little slower.")
    try:
        tell_about_models(paths)
    except CapthookError as error:
        say(f"{error}. Run `capthook doctor`.", "yellow")
    warn_if_ignored(user_settings(paths))


def wire(paths: Paths) -> bool:
    """Returns whether the hooks changed."""
    with editing_user_settings(paths) as settings:
        try:
            keep_client(paths)
        except OSError as error:
            raise CapthookError(f"The hook client cannot be saved ({error}). Nothing was changed.") from error
        changed = add_hooks(settings, os.environ)
        offer_marketplace(paths, settings)
    say(f"Claude Code calls capthook for {len(TIMEOUTS)} events, through {user_settings(paths)}.")
    return changed


def install_service() -> str:
    try:
        return f"The supervisor runs as a {lifecycle.install_service(os.environ)} user service."
    except ManagerError as error:
        return (
            f"No service manager could be used ({error}).\nThe first hook call starts the supervisor instead."
        )


def tell_about_models(paths: Paths) -> None:
    if not load_config(paths.config).models.builtin_rules:
        say("\nBuiltin rules call no model, as your config.toml asks.")
    elif lines := list(model_rules(paths)):
        say("\nThese builtin rules call a model, which sees part of your session and may cost money:")
        for line in lines:
            say(
                textwrap.fill(
                    line, 100, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
                )
            )
        say(f"To turn them off, put this in {paths.config}:\n  [models]\n  builtin_rules = false")


def model_rules(paths: Paths) -> Iterator[str]:
    packs = [pack for site in builtin_sites() if (pack := read_pack(site, paths.home).pack)]
    for pack, loaded in read_inventory(
        paths, Path("/"), os.environ, ActivePacks(tuple(packs))
    ).loaded.items():
        if loaded.failures:
            yield f"{pack.id} does not load, so its rules are not all listed: {loaded.failures[0].message}"
        if names := [rule.id for rule in loaded.rules if rule.uses_model]:
            yield f"{pack.id}: {', '.join(names)}"


def warn_if_ignored(file: Path) -> None:
    try:
        if read_as_claude(file).get("disableAllHooks"):
            say(f'\nNothing is guarded until you remove "disableAllHooks" from {file}.', "bold red")
    except UnreadableFile as error:
        say(
            f"\n{error}.\nClaude Code ignores the whole file, so nothing is guarded until it is fixed.",
            "bold red",
        )
