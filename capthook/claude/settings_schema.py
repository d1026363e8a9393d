"""The mistakes for which Claude Code ignores a whole settings file, and our hooks with it.

Claude Code's own schema is larger. These are the common keys, as observed in version 2.1.358.
"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from capthook.claude.settings import read_object
from capthook.files import UnreadableFile

Table = dict[str, Any]
Mode = Literal["default", "manual", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"]
# The field that each type of hook cannot do without.
REQUIRED = {"command": "command", "http": "url", "prompt": "prompt", "agent": "prompt", "mcp_tool": "tool"}


class Handler(msgspec.Struct):
    type: str
    command: str = ""
    url: str = ""
    prompt: str = ""
    tool: str = ""
    args: list[str] = []
    timeout: Annotated[float, msgspec.Meta(gt=0)] = 1

    def __post_init__(self) -> None:
        if self.type not in REQUIRED:
            raise ValueError(f"Unknown hook type {self.type!r}")
        if not getattr(self, REQUIRED[self.type]):
            raise ValueError(f"A {self.type} hook needs `{REQUIRED[self.type]}`")


class Group(msgspec.Struct):
    hooks: list[Handler]
    matcher: str = ""


class Hooks(msgspec.Struct, rename="pascal"):
    """Under any other event, a malformed hook is only skipped."""

    pre_tool_use: list[Group] = []
    pre_skill_shell_command: list[Group] = []
    permission_request: list[Group] = []


class Permissions(msgspec.Struct, rename="camel"):
    allow: list[Any] = []
    ask: list[Any] = []
    deny: list[Any] = []
    default_mode: Mode = "default"


class StatusLine(msgspec.Struct):
    command: str


class Settings(msgspec.Struct, rename="camel"):
    hooks: Hooks | msgspec.UnsetType = msgspec.UNSET
    permissions: Permissions | msgspec.UnsetType = msgspec.UNSET
    status_line: StatusLine | msgspec.UnsetType = msgspec.UNSET
    env: Table = {}
    sandbox: Table = {}
    attribution: Table | bool = {}
    enabled_plugins: dict[str, bool | list[str]] = {}
    cleanup_period_days: Annotated[int, msgspec.Meta(gt=0)] = 1
    model: str = ""
    language: str = ""
    output_style: str = ""
    api_key_helper: str = ""
    disable_all_hooks: bool = False
    include_co_authored_by: bool = False
    always_thinking_enabled: bool = False
    enable_all_project_mcp_servers: bool = False


def read_as_claude(path: Path) -> Table:
    """The file's settings. Raises `UnreadableFile` if Claude Code would drop them."""
    settings = read_object(path)
    try:
        msgspec.convert(settings, Settings)
    except msgspec.ValidationError as error:
        raise UnreadableFile(f"{path} has a value that Claude Code rejects: {error}") from error
    return settings
