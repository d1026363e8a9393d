"""How commands print: colour only on a terminal, and other people's text only as text."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click
import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from capthook.text import printable

# Wide enough that a row in a pipe is never folded.
PIPE_WIDTH = 10_000

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def console() -> Console:
    width = None if sys.stdout.isatty() else PIPE_WIDTH
    return Console(markup=False, highlight=False, emoji=False, width=width)


def say(text: str = "", style: str = "") -> None:
    console().print(Text(printable(text, keep="\n"), style), soft_wrap=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(printable(str(cell))) for cell in row))
    console().print(table)


def print_json(value: Any) -> None:
    # ASCII-only output keeps control and bidirectional characters escaped.
    click.echo(json.dumps(msgspec.to_builtins(value, enc_hook=str), indent=2))
