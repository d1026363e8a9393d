"""Show the agent what ShellCheck finds in a script that it has edited. Needs `exec=shellcheck`."""

import shutil
import subprocess

from captain_hook import Allow, Event, FilePath, Input, Tool, Warn, on

FINDING = "deploy.sh:3:6: note: Double quote to prevent globbing. [SC2086]"


@on(
    Event.PostToolUse,
    only_if=[Tool.EditTools, FilePath("*.sh")],
    # The agent does not wait: the warning arrives with its next event.
    later=True,
    tests={
        Input(file="deploy.sh", content="...", commands={"shellcheck": FINDING}): Warn("SC2086"),
        Input(file="deploy.sh", content="...", commands={"shellcheck": ""}): Allow(),
    },
)
def shellcheck(evt):
    """Run ShellCheck on an edited script."""
    if not shutil.which("shellcheck"):
        return None
    argv = ["shellcheck", "--format=gcc", "--", str(evt.file)]
    findings = subprocess.run(argv, capture_output=True, text=True, timeout=20, check=False).stdout
    return evt.warn(*findings.splitlines()[:10]) if findings else None
