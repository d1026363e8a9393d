"""Which of a pack's rules could fire for a call. A pack with none is not woken."""

from __future__ import annotations

import re

from captain_hook.catalog import RuleInfo, Timing, ToolMapping
from capthook.sandbox.frames import Loaded
from capthook.supervisor.calls import Call

# With no expansion, pipe or input redirect, a line cannot run a program whose name it does not spell.
_SPELLS_ITS_PROGRAMS = re.compile(r"""[\w \t\n./:=,@%+~&;>#'"-]{0,4096}""", re.ASCII)
_WITHOUT_QUOTES = str.maketrans("", "", "'\"")
ROUTES_KEPT = 256

Route = list[tuple[int, RuleInfo]]


def mcp_segment(tool: str | None) -> str | None:
    """`mcp__server__edit` gives `edit`."""
    return tool.rpartition("__")[2] if tool and tool.startswith("mcp__") else None


def spelled_out(call: Call) -> str | None:
    """A Bash command in lower case and without quotes, if it names every program that it can run."""
    command = call.command
    if call.tool != "Bash" or command is None or not _SPELLS_ITS_PROGRAMS.fullmatch(command):
        return None
    return command.translate(_WITHOUT_QUOTES).lower()


def may_run(rule: RuleInfo, spelled: str | None) -> bool:
    if spelled is None or rule.programs is None:
        return True
    return any(program.lower() in spelled for program in rule.programs)


class Routes:
    """A loaded pack's rules, by the event and tool that they listen to."""

    def __init__(self, loaded: Loaded) -> None:
        self.loaded = loaded
        self._routes: dict[tuple[str, str | None, str | None, bool], Route] = {}

    def listening(self, call: Call, mapping: ToolMapping | None, *, after_reply: bool) -> Route:
        key = (call.event, call.tool, mapping.behaves_like if mapping else None, after_reply)
        if (route := self._routes.get(key)) is None:
            if len(self._routes) >= ROUTES_KEPT:
                self._routes.clear()
            route = self._routes[key] = self._find(*key)
        return route

    def _find(self, event: str, tool: str | None, behaves_like: str | None, after_reply: bool) -> Route:
        timings: tuple[Timing, ...] = ("async", "later") if after_reply else ("now",)
        names = {tool, mcp_segment(tool), behaves_like}
        return [
            (index, rule)
            for index, rule in enumerate(self.loaded.rules)
            if event in rule.events
            and rule.timing in timings
            and (rule.tools is None or tool is None or not names.isdisjoint(rule.tools))
        ]
