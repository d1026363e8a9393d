"""The `capthook` command. Only the module of the chosen subcommand is imported."""

from __future__ import annotations

import importlib
import pkgutil
from typing import Any

import click

from capthook import __version__
from capthook.cli import commands
from capthook.errors import CapthookError
from capthook.text import printable

SECTIONS = {
    "Set up": ("install", "init", "doctor", "language", "completion", "uninstall"),
    "Write and trust rules": ("test", "pack", "caps"),
    "See what they do": ("explain", "log", "rules", "report", "replay", "review"),
    "Overrule them": ("ticket", "pause", "resume"),
    "The supervisor": ("status", "service", "serve", "run"),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand:
            # click suggests only the commands that have been imported.
            raise click.NoSuchCommand(args[0], possibilities=self.list_commands(ctx), ctx=ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for title, names in SECTIONS.items():
            found = [(name, command) for name in names if (command := self.get_command(ctx, name))]
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), each.get_short_help_str(200)) for name, each in found]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CapthookError as error:
            click.echo("capthook: " + printable(str(error), keep="\n"), err=True)
            ctx.exit(1)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="capthook")
def main() -> None:
    """Guardrails for Claude Code: Python rules, each pack in its own sandbox.

    \b
    Examples:
      capthook install                      wire it into Claude Code
      capthook explain 'git reset --hard'   see what the rules make of a command
      capthook caps audit                   see what each pack can do
      capthook doctor                       check that it all works
    """
