"""Guardrails for Claude Code. Hook files import `captain_hook`; this package runs them."""

__version__ = "0.1.0"
