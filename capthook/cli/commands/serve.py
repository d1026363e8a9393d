"""`capthook serve`."""

import os
import sys

import click


@click.command("serve")
def command() -> None:
    """Run the supervisor in the foreground.

    The user service, or else the first hook call, starts it for you. Run it
    yourself to watch its log, or to give it model keys from your shell.

    \b
    Example:
      capthook service stop && capthook serve
    """
    os.execv(sys.executable, [sys.executable, "-I", "-m", "capthook.supervisor"])
