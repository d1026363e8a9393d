"""The capabilities that a pack can hold."""

from __future__ import annotations

from enum import StrEnum

import msgspec


class Cap(StrEnum):
    TRANSCRIPT = "transcript"
    GIT = "git"
    PROCESSES = "processes"
    LLM = "llm"
    NOTIFY = "notify"
    READ = "read"
    ENV = "env"
    WRITE = "write"
    EXEC = "exec"
    APPROVE = "approve"
    REWRITE = "rewrite"
    SIGNAL = "signal"


class Capability(msgspec.Struct, frozen=True, order=True):
    """One power: a bare capability, or one with its path, variable name or argv prefix."""

    name: Cap
    value: str = ""

    def __str__(self) -> str:
        return f"{self.name}={self.value}" if self.value else str(self.name)


class Capabilities(frozenset[Capability]):
    def holds(self, name: Cap) -> bool:
        return any(capability.name is name for capability in self)

    def values(self, name: Cap) -> list[str]:
        return sorted(capability.value for capability in self if capability.name is name)
