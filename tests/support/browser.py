"""Headless Chromium, driven over its DevTools pipe."""

import contextlib
import itertools
import json
import os
import shutil
import subprocess

import pytest

OFFLINE = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
PROGRAMS = ("chromium", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")


class Tab:
    def __init__(self, process):
        self._process, self._ids, self._session, self.events = process, itertools.count(1), {}, []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log"):
            self.send(f"{domain}.enable")

    def send(self, method, **parameters):
        order = {"id": next(self._ids), "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(order).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != order["id"]:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def open(self, path):
        self.send("Page.navigate", url=path.as_uri())
        self.evaluate("new Promise(done => document.readyState == 'complete' ? done() : onload = done)")

    def emulate(self, scheme, width):
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **size)

    def evaluate(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression="node.innerText"):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(node => {expression})")

    def heard(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def _receive(self):
        def next_byte():
            byte = self._process.stdout.read(1)
            assert byte, "the browser ended"
            return byte

        return json.loads(b"".join(iter(next_byte, b"\0")))


@contextlib.contextmanager
def open_tab(profile):
    if not (program := next(filter(None, map(shutil.which, PROGRAMS)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium")
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    argv = [program, *OFFLINE, *as_root, f"--user-data-dir={profile}", "--remote-debugging-pipe"]
    # Chromium reads orders from descriptor 3 and answers on 4.
    wired = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *argv]
    env = {"HOME": str(profile), "PATH": os.environ["PATH"]}
    with subprocess.Popen(wired, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()
