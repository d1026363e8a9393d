"""Find out what the globs of path conditions fit in a project today."""

from __future__ import annotations

import contextlib
import difflib
import fnmatch
import heapq
import os
import re
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from captain_hook.gitignore import is_ignored
from capthook.packs.activation import VCS_FOLDERS

ENTRY_LIMIT = 300_000
LIKENESS = 0.6
CANDIDATES_COMPARED = 200
WILDCARDS = re.compile(r"[*?\[]")


@dataclass
class Fits:
    # The globs that fit a file, and those that fit only files which .gitignore lists.
    found: set[str] = field(default_factory=set)
    only_ignored: set[str] = field(default_factory=set)
    # False if the project is too large to search, so that nothing can be said of the other globs.
    complete: bool = True
    files: list[str] = field(default_factory=list)

    def likeliest(self, glob: str) -> str | None:
        """Where the file that a glob without wildcards names may have gone."""
        if WILDCARDS.search(glob):
            return None
        name, suffix = os.path.basename(glob), os.path.splitext(glob)[1]
        candidates = [file for file in self.files if os.path.basename(file) == name]
        if not candidates:
            words = _words(glob)
            alike = (file for file in self.files if os.path.splitext(file)[1] == suffix)
            candidates = heapq.nlargest(CANDIDATES_COMPARED, alike, key=lambda f: len(words & _words(f)))
            return next(iter(difflib.get_close_matches(glob, candidates, 1, LIKENESS)), None)
        return difflib.get_close_matches(glob, candidates[:CANDIDATES_COMPARED], 1, 0)[0]


def search(project: Path, globs: Collection[str]) -> Fits:
    """As `FilePath` reads them: a glob may fit a file's name, its path in the project or its whole path."""
    fits, root = Fits(), os.path.join(project, "")
    open_globs = {glob: re.compile(fnmatch.translate(glob)).match for glob in globs}
    for count, (entry, in_ignored_folder) in enumerate(_entries(project) if globs else ()):
        if count >= ENTRY_LIMIT:
            fits.complete = False
            break
        if entry is None:
            continue
        forms = (entry.name, relative := entry.path.removeprefix(root), entry.path)
        if not in_ignored_folder:
            fits.files.append(relative)
        for glob in [glob for glob, match in open_globs.items() if any(map(match, forms))]:
            ignored = in_ignored_folder or is_ignored(Path(entry.path), project)
            (fits.only_ignored if ignored else fits.found).add(glob)
            # Ignored folders come last, so no better fit can follow one of their files.
            if in_ignored_folder or not ignored:
                del open_globs[glob]
        if not open_globs:
            break
    fits.only_ignored -= fits.found
    return fits


def _entries(project: Path) -> Iterator[tuple[os.DirEntry[str] | None, bool]]:
    """Each file, or None for a folder, and whether its folder is ignored. No link is followed."""
    plain, ignored = deque([str(project)]), deque[str]()
    while queue := plain or ignored:
        with contextlib.suppress(OSError), os.scandir(queue.popleft()) as listing:
            for entry in listing:
                is_folder = entry.is_dir(follow_symlinks=False)
                if is_folder and entry.name not in VCS_FOLDERS:
                    hidden = queue is ignored or is_ignored(Path(entry.path), project)
                    (ignored if hidden else plain).append(entry.path)
                yield None if is_folder else entry, queue is ignored


def _words(path: str) -> set[str]:
    return set(re.split(r"[\W_]+", path.lower()))
