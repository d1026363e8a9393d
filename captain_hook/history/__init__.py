"""The session's past, as rules read it."""

from captain_hook.history.calls import ToolCalls, ToolUse
from captain_hook.history.view import History, Turn, open_history

__all__ = ["History", "ToolCalls", "ToolUse", "Turn", "open_history"]
