"""What the user has switched off: single rules, or everything for a stated time.

They live in the user's own folder. A file that cannot be read switches nothing off.
"""

from __future__ import annotations

import contextlib
import fcntl
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import msgspec

from capthook.errors import CapthookError
from capthook.files import NewerFile, Stamp, UnreadableFile, read_json, stamp, unless_newer, write_atomically
from capthook.paths import Paths

VERSION = 1


class RuleOff(msgspec.Struct, frozen=True, order=True):
    pack: str
    rule: str
    # "" for every project.
    project: str = ""


class Pause(msgspec.Struct, frozen=True):
    since: float
    until: float

    @property
    def active(self) -> bool:
        # A clock that was set back must not stretch the pause.
        return self.since <= time.time() < self.until


class SwitchFile(msgspec.Struct):
    version: Literal[1] = 1
    off: list[RuleOff] = []
    pause: Pause | None = None


def switch_path(paths: Paths) -> Path:
    return paths.config_dir / "switches.json"


def read_switches(paths: Paths) -> SwitchFile:
    path = switch_path(paths)
    try:
        return msgspec.convert(unless_newer(path, read_json(path), VERSION), SwitchFile)
    except FileNotFoundError:
        return SwitchFile()
    except msgspec.ValidationError as error:
        raise UnreadableFile(f"{path} is not as this version of capthook writes it: {error}") from error


@contextlib.contextmanager
def editing_switches(paths: Paths) -> Iterator[SwitchFile]:
    try:
        paths.config_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(paths.config_dir / ".switches.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            switches = read_switches(paths)
            yield switches
            write_atomically(switch_path(paths), msgspec.json.format(msgspec.json.encode(switches)) + b"\n")
    except NewerFile as error:
        raise CapthookError(f"{error}. Nothing was changed. Upgrade capthook.") from error
    except UnreadableFile as error:
        raise CapthookError(f"{error}. Nothing was changed. Fix the file or delete it.") from error
    except OSError as error:
        raise CapthookError(
            f"{switch_path(paths)} cannot be written ({error}). Nothing was changed."
        ) from error


class Switches:
    """The supervisor's view of the file, at the cost of one `stat` a call."""

    def __init__(self, paths: Paths) -> None:
        self.problem: str | None = None
        self._paths = paths
        self._path = str(switch_path(paths))
        self._stamp: Stamp = None
        self._file = SwitchFile()

    def refresh(self) -> None:
        if (current := stamp(self._path)) == self._stamp:
            return
        self._stamp = current
        try:
            self._file, self.problem = read_switches(self._paths), None
        except UnreadableFile as error:
            self._file, self.problem = SwitchFile(), f"capthook: {error}. Every rule is on until it is fixed."

    def pause_notice(self) -> str | None:
        pause = self._file.pause
        if pause is None or not pause.active:
            return None
        until = time.strftime("%H:%M", time.localtime(pause.until))
        return f"capthook is paused until {until}, so no rule runs. To end the pause: capthook resume"

    def muted(self, project: Path) -> Callable[[str, str], bool]:
        off = {(entry.pack, entry.rule) for entry in self._file.off if entry.project in ("", str(project))}
        return lambda pack, rule: (pack, rule) in off
