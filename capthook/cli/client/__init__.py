"""How to run the hook client, and through it how to start the supervisor."""

from __future__ import annotations

import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from capthook.errors import CapthookError
from capthook.paths import LOCATION_VARIABLES, Paths

NATIVE = Path(__file__).with_name("capthook-client")
FALLBACK = Path(__file__).with_name("fallback.py")
SUPERVISOR = (sys.executable, "-I", "-m", "capthook.supervisor")
START = "--start"
START_SECONDS = 60
# The client gives up this long before Claude Code would, since Claude Code's timeout lets the call run.
MARGIN_SECONDS = 1


def fallback_program() -> list[str]:
    return [sys.executable, "-I", "-S", str(FALLBACK)]


def client_program() -> list[str]:
    """The C client if the build could compile it."""
    return [str(NATIVE)] if os.access(NATIVE, os.X_OK) else fallback_program()


def supervisor_environment(environ: Mapping[str, str]) -> dict[str, str]:
    """All that a supervisor started for a session gets."""
    kept = {name: environ[name] for name in LOCATION_VARIABLES if environ.get(name)}
    folders = dict.fromkeys(filter(os.path.isabs, environ.get("PATH", "").split(os.pathsep)))
    return {"HOME": str(Paths.from_env(environ).home), **kept, "PATH": os.pathsep.join(folders) or os.defpath}


def hook_argv(
    event: str, timeout: float, environ: Mapping[str, str], program: Sequence[str] | None = None
) -> list[str]:
    """The command to register for `event`, which ends within `timeout` seconds."""
    deadline = max(timeout - MARGIN_SECONDS, timeout * 0.8)
    return [
        *(program or client_program()),
        event,
        str(Paths.from_env(environ).socket),
        str(round(deadline * 1000)),
        *(f"{name}={value}" for name, value in supervisor_environment(environ).items()),
        "--",
        *SUPERVISOR,
    ]


def start_supervisor(environ: Mapping[str, str]) -> None:
    """Return once a supervisor listens. If none did, it is started as a hook call would start it."""
    argv = hook_argv(START, START_SECONDS, environ)
    done = subprocess.run(argv, env={}, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        raise CapthookError(done.stderr.decode(errors="replace").strip())


def nested_marker(paths: Paths) -> dict[str, str]:
    """The variable that makes the client exit at once, for our own `claude -p` model calls.

    Its value is a secret, since a repository's settings can set any variable for a hook.
    """
    secret = paths.run_dir / "nested"
    if not secret.exists():
        paths.run_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=paths.run_dir) as draft, suppress(FileExistsError):
            print(secrets.token_hex(16), end="", file=draft, flush=True)
            # Unlike a rename, a link never replaces a secret that a racing call already uses.
            os.link(draft.name, secret)
    return {"CAPTHOOK_NESTED": secret.read_text()}
