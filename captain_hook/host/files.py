"""Requests for files that the sandbox keeps a worker from opening itself. Paths are absolute."""

from typing import Literal

from captain_hook.host import Request


class OpenFile(Request[int], frozen=True):
    """Needs `read` or `write`, as `flags` say. Replies with a descriptor, which the caller closes."""

    path: bytes
    flags: int
    mode: int = 0o666


class ChangeFile(Request[None], frozen=True):
    """Needs `write`, on `target` too when renaming."""

    action: Literal["mkdir", "rmdir", "unlink", "rename", "chmod", "utime"]
    path: bytes
    target: bytes | None = None
    mode: int = 0o777
    # Access and modification time in nanoseconds, or None for now.
    times: tuple[int, int] | None = None
