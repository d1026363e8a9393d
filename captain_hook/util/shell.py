"""Helpers for shell words."""

from captain_hook.shell.command import normalize_executable

__all__ = ["normalize_executable"]
