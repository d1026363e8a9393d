"""Inline tests: `tests={Input(...): expectation}` on any rule, run by `capthook test`."""

from captain_hook.history.fixtures import T, TranscriptFixture
from captain_hook.testing.types import Allow, Ask, Block, FileFixture, Input, Rewrite, Warn
from captain_hook.types import InlineTests

__all__ = [
    "Allow",
    "Ask",
    "Block",
    "FileFixture",
    "InlineTests",
    "Input",
    "Rewrite",
    "T",
    "TranscriptFixture",
    "Warn",
]
