"""Tell throwaway paths from those that hold someone's work."""

import os
from pathlib import PurePath

from captain_hook import host

_ROOTS = ("/tmp", "/private/tmp", "/var/folders", "/private/var/folders", "/dev/shm")
_NAMES = frozenset({"tmp", "temp", "scratch", "scratchpad", "scratchpads"})


def is_scratch(path: str | os.PathLike[str]) -> bool:
    """Whether an absolute path, its links already resolved, lies under a temporary root or a scratch folder.

    Inside the home folder or the project only folder names below it count, wherever it lies itself.
    A folder that holds either of them is never scratch.
    """
    place = PurePath(os.path.normpath(path))
    roots = [PurePath(root) for root in (*_ROOTS, f"/run/user/{os.getuid()}")]
    kept = [folder for folder in _home_and_project() if folder not in roots]
    if not place.is_absolute() or any(folder.is_relative_to(place) for folder in kept):
        return False
    holders = [folder for folder in kept if place.is_relative_to(folder) and folder != folder.parent]
    if holders:
        place = place.relative_to(max(holders))
    elif any(place.is_relative_to(root) for root in roots):
        return True
    return not _NAMES.isdisjoint(place.parts[:-1])


def _home_and_project() -> list[PurePath]:
    folders = [os.path.expanduser("~")]
    try:
        session = host.current()
    except host.HostError:
        pass
    else:
        folders = [session.env.get("HOME") or folders[0], str(session.project)]
    return [PurePath(spelling) for folder in folders for spelling in {folder, os.path.realpath(folder)}]
