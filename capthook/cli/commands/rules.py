"""`capthook rules`: how each rule is doing, and its switch."""

from __future__ import annotations

import os

import click

from capthook.cli.output import say
from capthook.insight.inventory import read_inventory
from capthook.insight.switching import switch_off, switch_on
from capthook.packs.lookup import current_project
from capthook.paths import Paths

rule_argument = click.argument("name", metavar="ID")
project_option = click.option("--project", "here_only", is_flag=True, help="Only in this project.")


@click.group()
def command() -> None:
    """Switch a rule off or on.

    \b
    Examples:
      capthook rules off no-deploys
    """


@command.command("off")
@rule_argument
@project_option
def off_command(name: str, here_only: bool) -> None:
    """Switch a rule off, from the next call on.

    The switch is kept in your own settings, never in the repository. Write PACK/ID if two packs share an id.

    \b
    Examples:
      capthook rules off no-deploys
      capthook rules off no-deploys --project
    """
    paths = Paths.from_env()
    project = current_project(paths)
    listed = read_inventory(paths, project, os.environ).find(name)
    say(switch_off(paths, listed, project, here_only=here_only))


@command.command("on")
@rule_argument
@project_option
def on_command(name: str, here_only: bool) -> None:
    """Switch a rule back on.

    \b
    Example:
      capthook rules on no-deploys
    """
    paths = Paths.from_env()
    project = current_project(paths)
    done = switch_on(paths, name, project, here_only=here_only)
    say(done or f"{read_inventory(paths, project, os.environ).find(name).name} was not off in {project}.")
