"""Lengths of time as people type them: `90s`, `10m`, `1h30m`, `7d`. A bare number is minutes."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from datetime import datetime
from typing import Any

import click

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "": 60}
_UNIT = "sec(?:ond)?s?|min(?:ute)?s?|h(?:ou)?rs?|days?|weeks?|[smhdw]|$"
_PART = rf"(\d{{1,9}}(?:\.\d{{1,9}})?) ?({_UNIT}) ?"


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip().lower()
        seconds = sum(float(number) * _SECONDS[unit[:1]] for number, unit in re.findall(_PART, text))
        if not re.fullmatch(f"(?:{_PART})+", text) or not seconds:
            self.fail(f"{value!r} is not a length of time such as 90s, 10m, 1h30m or 7d", param, ctx)
        return seconds


class Moment(click.ParamType[float]):
    """A date, or a length of time before now, as seconds since the epoch."""

    name = "when"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(value).timestamp()
        with suppress(click.BadParameter):
            return time.time() - DURATION.convert(value, param, ctx)
        raise click.BadParameter(f"{value!r} is not a time such as 2h or 7d, or a date such as 2026-12-24")


DURATION = Duration()
since_option = click.option(
    "--since",
    type=Moment(),
    callback=lambda context, parameter, moment: moment or 0,
    help="Only this far back: 2h, 7d or 2026-12-24.",
)
