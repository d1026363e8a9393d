"""Put the Claude Code binary that the end-to-end tests drive at .tools/claude."""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
from pathlib import Path

VERSION = "2.1.358"
TOOLS = Path(__file__).resolve().parents[1] / ".tools"


def package_name() -> str:
    processor = "arm64" if platform.machine() in ("arm64", "aarch64") else "x64"
    musl = "-musl" if sys.platform == "linux" and platform.libc_ver()[0] != "glibc" else ""
    return f"claude-code-{sys.platform}-{processor}{musl}"


def download(name: str, folder: Path) -> Path:
    if shutil.which("npm"):
        argv = ["npm", "pack", "--silent", f"@anthropic-ai/{name}@{VERSION}"]
        subprocess.run(argv, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    else:
        registry = os.environ.get("npm_config_registry", "https://registry.npmjs.org")  # noqa: SIM112
        url = f"{registry.rstrip('/')}/@anthropic-ai/{name}/-/{name}-{VERSION}.tgz"
        with urllib.request.urlopen(url, timeout=120) as reply, (folder / "claude.tgz").open("wb") as file:
            shutil.copyfileobj(reply, file)
    return next(folder.glob("*.tgz"))


def fetch(binary: Path) -> None:
    binary.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=binary.parent) as scratch:
        draft = Path(scratch, "claude")
        with tarfile.open(download(package_name(), Path(scratch))) as archive, draft.open("wb") as file:
            member = archive.extractfile("package/claude")
            assert member is not None
            shutil.copyfileobj(member, file)
        draft.chmod(0o755)
        draft.replace(binary)


def main() -> None:
    binary, link = TOOLS / VERSION / "claude", TOOLS / "claude"
    if not binary.exists():
        print(f"Fetching Claude Code {VERSION}", flush=True)
        try:
            fetch(binary)
        except (OSError, subprocess.CalledProcessError, tarfile.TarError) as error:
            sys.exit(f"Claude Code could not be fetched: {error}")
    link.unlink(missing_ok=True)
    link.symlink_to(binary.relative_to(TOOLS))


if __name__ == "__main__":
    main()
