"""Run the cases, and print one table."""

from __future__ import annotations

import importlib
import os
import pkgutil
import platform
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.harness import Bench, Row
from capthook.cli.output import json_option, print_json, print_table, say

MODULES = {
    module.name: importlib.import_module(f"benchmarks.{module.name}")
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name != "__main__"
}
CASES = {name: module.measure for name, module in MODULES.items() if hasattr(module, "measure")}


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option(
    "--runs", default=50, show_default=True, type=click.IntRange(1), help="Samples for each median."
)
@json_option
def main(cases: tuple[str, ...], runs: int, as_json: bool) -> None:
    """Measure CASES, by default all. Exits 1 if a ratio misses its target."""
    load = os.getloadavg()[0]
    machine = (
        f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}, load {load:.1f}"
    )
    rows: list[Row] = []
    for name in cases or CASES:
        with tempfile.TemporaryDirectory(prefix="bench-") as root, Bench(Path(root).resolve(), runs) as bench:
            rows += CASES[name](bench)
    if as_json:
        print_json({"machine": machine, "rows": [{**vars(row), "ratio": row.ratio} for row in rows]})
    else:
        print_table(["case", "", "against", "", "ratio", "target"], map(cells, rows))
        say(f"\n{machine}")
    sys.exit(0 if all(row.on_target for row in rows) else 1)


def cells(row: Row) -> list[str]:
    target = f"{in_words(row.at_most, row)}: {'met' if row.on_target else 'MISSED'}" if row.at_most else ""
    return [
        row.case,
        amount(row.ours, row),
        row.peer,
        amount(row.theirs, row),
        in_words(row.ratio, row),
        target,
    ]


def amount(value: float, row: Row) -> str:
    return f"{value * 1000:.2f} ms" if row.unit == "s" else f"{value:.4g} {row.unit}"


def in_words(ratio: float, row: Row) -> str:
    if row.unit != "s":
        return f"{ratio:.0%}"
    return f"{1 / ratio:.1f}x faster" if ratio < 1 else f"{ratio:.1f}x as long"


main(prog_name="python -m benchmarks")
