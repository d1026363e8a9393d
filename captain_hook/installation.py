"""Where capthook keeps its own files, and what would unwire it."""

from functools import cache

from captain_hook.host import ask
from captain_hook.host.installation import CheckSettings, ListOwnFiles, OwnFiles

__all__ = ["OwnFiles", "harm_to_wiring", "own_files"]


@cache
def own_files() -> OwnFiles:
    """The same for as long as the worker lives."""
    return ask(ListOwnFiles())


def harm_to_wiring(before: str, after: str) -> str | None:
    """How this change to a settings file would unwire or retune capthook, if it would."""
    return ask(CheckSettings(before, after))
