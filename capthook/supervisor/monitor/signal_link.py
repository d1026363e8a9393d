"""Keep the signal worker alive, and pass it one order at a time."""

from __future__ import annotations

import logging
import subprocess
import sys

import msgspec
import trio

from capthook.sandbox.signal_orders import Answer, Nominate, Stop

ARGV = (sys.executable, "-I", "-m", "capthook.sandbox.signal_worker")
ANSWER_SECONDS = 15
# The pause before a restart doubles between these while the worker keeps dying young.
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 60

log = logging.getLogger(__name__)


class SignalLink:
    def __init__(self) -> None:
        self._process: trio.Process | None = None
        self._lock = trio.Lock()

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    async def run(self) -> None:
        pause = FIRST_PAUSE
        while True:
            started = trio.current_time()
            try:
                log.warning(
                    "the signal worker ended with status %d, and is replaced", await self._live_once()
                )
            except OSError as error:
                log.error("the signal worker cannot start, so no process will be stopped: %s", error)
            died_young = trio.current_time() - started < 5
            await trio.sleep(pause if died_young else 0)
            pause = min(pause * 2, LONGEST_PAUSE) if died_young else FIRST_PAUSE

    async def send(self, order: Nominate | Stop) -> Answer:
        async with self._lock:
            if (process := self._process) is None:
                return Answer("the signal worker is not running")
            # Shielded: a signal that was sent must be reported, and no answer may be left for the next order.
            with trio.CancelScope(shield=True, deadline=trio.current_time() + ANSWER_SECONDS):
                try:
                    return await _exchange(process, order)
                except (trio.BrokenResourceError, trio.ClosedResourceError, msgspec.DecodeError):
                    pass
            process.kill()
            return Answer("the signal worker did not answer")

    async def _live_once(self) -> int:
        process = await trio.lowlevel.open_process(
            ARGV, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={}, cwd="/"
        )
        assert process.stdin and process.stdout
        self._process = process
        async with process.stdin, process.stdout:
            try:
                return await process.wait()
            finally:
                self._process = None
                process.kill()
                with trio.CancelScope(shield=True):
                    await process.wait()


async def _exchange(process: trio.Process, order: Nominate | Stop) -> Answer:
    assert process.stdin and process.stdout
    await process.stdin.send_all(msgspec.json.encode(order) + b"\n")
    line = b""
    while not line.endswith(b"\n") and (data := await process.stdout.receive_some()):
        line += data
    return msgspec.json.decode(line, type=Answer)
