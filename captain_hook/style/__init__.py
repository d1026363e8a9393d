"""Style rules for Python files, written as classes and checked on the lines that an edit changes."""

from captain_hook.style import matchers
from captain_hook.style.change import Change, Violation
from captain_hook.style.matchers import Matcher
from captain_hook.style.rules import StyleDiffRule, StyleRule, styleguide

__all__ = ["Change", "Matcher", "StyleDiffRule", "StyleRule", "Violation", "matchers", "styleguide"]
