"""Real Claude Code, offline, in a temporary home where `capthook install` has run."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import pytest

from capthook.paths import Paths
from capthook.service import lifecycle
from tests.support.drive import drive
from tests.support.world import NEVER_SATURATED

REPOSITORY = Path(__file__).parents[2]
SYSTEM_PATH = "/usr/bin:/bin"


def claude_binary():
    """Where scripts/test puts it, unless CAPTHOOK_TEST_CLAUDE says otherwise. Only CI insists on it."""
    binary = Path(os.environ.get("CAPTHOOK_TEST_CLAUDE") or REPOSITORY / ".tools/claude")
    if not binary.exists():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"Claude Code is not at {binary}: run scripts/test, which installs it")
    return binary.resolve()


def bash(command):
    """A scripted turn that calls the Bash tool."""
    return {"tool": "Bash", "input": {"command": command}}


class Home:
    """A temporary home with one git project. Its PATH holds no `claude`."""

    def __init__(self, root):
        self.root = Path(root).resolve()
        self.home, self.project = self.root / "home", self.root / "project"
        self.env = {"HOME": str(self.home), "PATH": SYSTEM_PATH, **NEVER_SATURATED}
        self.paths = Paths.from_env(self.env)
        self.settings_file = self.paths.claude_dir / "settings.json"
        self.home.mkdir(parents=True)
        subprocess.run([shutil.which("git"), "init", "-q", self.project], env=self.env, check=True)

    def run(self, *argv, check=True, env=None, **options):
        options = {"cwd": self.project, "input": "", **options}
        env = {**self.env, **(env or {})}
        done = subprocess.run(argv, env=env, capture_output=True, text=True, check=False, **options)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def cli(self, *arguments, **options):
        return self.run(sys.executable, "-m", "capthook", *arguments, **options)

    def stop(self):
        lifecycle.stop(self.env)
        # A home with a long path has it in /tmp.
        shutil.rmtree(self.paths.run_dir, ignore_errors=True)

    def settings(self):
        return json.loads(self.settings_file.read_bytes())

    def write(self, path, text):
        """Write a file, by default below the project."""
        file = self.project / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))
        return file

    def hooks(self, source, name="rules.py"):
        return self.write(f".claude/hooks/{name}", source)

    def session(self, script, flags=("--allowedTools", "Bash"), **options):
        """Run one `claude -p` session against a scripted model, and return the report of `drive`."""
        options = {"timeout": 150, **options, "env": NEVER_SATURATED | options.get("env", {})}
        report = drive(claude_binary(), self.home, self.project, script, flags=flags, **options)
        assert not report["timed_out"], report
        return report

    def plugin(self, *arguments, **options):
        """Run `claude plugin ...`."""
        offline = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
        return self.run(claude_binary(), "plugin", *arguments, env=offline, **options)


@contextmanager
def installed_home(root):
    """A `Home` with capthook installed, which leaves no process behind."""
    home = Home(root)
    try:
        home.cli("install", "--no-service")
        yield home
    finally:
        home.stop()
