"""Stands in for Claude Code as a test's anchor: runs what it is told, each child in a session of its own.

Requests and answers are JSON lines. A copy of this file runs under the name `claude`.
"""

import json
import os
import subprocess
import sys
import threading

printing = threading.Lock()


def run(order):
    env = {**order["env"], "CLAUDE_PID": str(os.getpid())}
    stdin = order["stdin"].encode("latin-1")
    done = subprocess.run(
        order["argv"], input=stdin, env=env, cwd=order["cwd"], capture_output=True, start_new_session=True
    )
    texts = [stream.decode(errors="replace") for stream in (done.stdout, done.stderr)]
    with printing:
        print(json.dumps([order["id"], done.returncode, *texts]), flush=True)


if __name__ == "__main__":
    for line in sys.stdin:
        threading.Thread(target=run, args=(json.loads(line),), daemon=True).start()
