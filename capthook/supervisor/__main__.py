"""The supervisor's process. A client that starts it shows the last line of its stderr if it fails."""

from __future__ import annotations

import os
import sys

from capthook.errors import CapthookError
from capthook.paths import Paths
from capthook.supervisor.life import live
from capthook.supervisor.listener import HANDOVER_VARIABLE, take_post
from capthook.supervisor.upgrade import wait_for_installer


def main() -> int:
    environ, paths = dict(os.environ), Paths.from_env()
    try:
        post = take_post(paths, environ)
    except (CapthookError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    if post is None:
        print(f"capthook: a supervisor already serves {paths.socket}", file=sys.stderr)
        return 0
    environ.pop(HANDOVER_VARIABLE, None)
    if live(paths, environ, post):
        wait_for_installer()
        os.execve(sys.executable, sys.orig_argv, environ | post.handover())
    return 0


if __name__ == "__main__":
    sys.exit(main())
