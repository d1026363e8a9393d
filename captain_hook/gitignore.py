"""The test behind `respect_gitignore`.

Existing hook files count on this reading, which is not git's: each line is a glob for one path component.
"""

from __future__ import annotations

import fnmatch
import os
import re
from functools import lru_cache
from pathlib import Path

from captain_hook.file import from_root, read_text


def is_ignored(path: Path, root: Path) -> bool:
    """Whether a line of the root's `.gitignore` fits a component of `path`. The root's own do not count."""
    listing = root / ".gitignore"
    try:
        status = listing.stat()
    except OSError:
        return False
    pattern = _pattern(listing, (status.st_ino, status.st_mtime_ns, status.st_size))
    # Without `..`, or `build/../app.py` would slip past every rule.
    parts = from_root(os.path.normpath(path), root).path.parts
    return pattern is not None and any(map(pattern.match, parts))


@lru_cache(maxsize=4)
def _pattern(listing: Path, version: tuple[int, ...]) -> re.Pattern[str] | None:
    """`version` is there for the cache, which must miss once the file has changed."""
    lines = (line.strip().rstrip("/") for line in (read_text(listing) or "").splitlines())
    globs = [fnmatch.translate(line) for line in lines if line and line[0] not in "#!"]
    return re.compile("|".join(globs)) if globs else None
