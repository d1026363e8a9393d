"""Evidence that a rule attaches to its prompt."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from captain_hook import ast_grep
from captain_hook.prompt import Prompt

if TYPE_CHECKING:
    from captain_hook.events import BaseHookEvent

CONTEXT_LENGTH = 2000


class PromptContext(Protocol):
    """A source of one tagged block. If it is `required` and empty, the model is not asked."""

    @property
    def tag(self) -> str:
        """The name of the block."""

    @property
    def required(self) -> bool:
        """Whether there is nothing to judge without it."""

    def content(self, evt: BaseHookEvent) -> str | None:
        """The block's text for this event."""


@dataclass(frozen=True)
class BeforeEdit:
    """The text that an edit replaces."""

    tag: str = "before_edit"
    required: bool = False

    def content(self, evt: BaseHookEvent) -> str | None:
        return evt.replaced


@dataclass(frozen=True)
class AfterEdit:
    """The text that an edit writes."""

    tag: str = "after_edit"
    required: bool = False

    def content(self, evt: BaseHookEvent) -> str | None:
        return evt.content


@dataclass(frozen=True)
class PendingToolCall:
    """The tool's name and input."""

    tag: str = "tool_call"
    required: bool = False

    def content(self, evt: BaseHookEvent) -> str | None:
        if not evt.tool_name:
            return None
        # Short fields first, so that a cut takes the end of a file's text and not its path.
        fields = sorted(evt._tool_input.items(), key=lambda field: len(str(field[1])))
        return f"{evt.tool_name} {json.dumps(dict(fields), ensure_ascii=False)}"


@dataclass(frozen=True)
class UserMessages:
    """The user's first prompt and the `last` latest ones. Needs `transcript`."""

    last: int = 4
    per_message: int = 600
    tag: str = "user_messages"
    required: bool = True

    def content(self, evt: BaseHookEvent) -> str | None:
        history = evt.ctx.t
        first, latest = history.first_prompt, history.prompts(last=self.last) if self.last else []
        if first is None:
            return None
        # Newest first after the opening request: a cut then drops the least useful ones.
        recent = [("recent, newest first", prompt) for prompt in reversed(latest) if prompt != first]
        return "\n\n".join(
            f"[{age}]\n{cut(text, self.per_message)}" for age, text in [("first", first), *recent]
        )


@dataclass(frozen=True)
class Introduced:
    """The syntax nodes that an edit adds, chosen by tree-sitter `kind` or by ast-grep `pattern`.

    Override `keep` to filter them. The tag defaults to the class's name in snake case.
    """

    kind: str | Collection[str] | None = None
    pattern: str | None = None
    lang: str | None = None
    tag: str = ""
    required: bool = True

    def __post_init__(self) -> None:
        # A subclass that is no dataclass sets these as class attributes, which `__init__` has just hidden.
        for name in ("kind", "pattern", "lang", "tag", "required"):
            inherited = getattr(type(self), name)
            if getattr(self, name) == getattr(Introduced, name) and not hasattr(inherited, "__get__"):
                object.__setattr__(self, name, inherited)
        if (self.kind is None) == (self.pattern is None):
            raise ValueError(f"{type(self).__name__} takes either `kind` or `pattern`")
        if not self.tag:
            object.__setattr__(
                self, "tag", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(self).__name__).lower()
            )

    def keep(self, text: str) -> bool:
        """Whether an added node with this text is evidence."""
        return True

    def content(self, evt: BaseHookEvent) -> str | None:
        lang = self.lang or (ast_grep.lang_for_path(evt.file.path) if evt.file else None)
        if not lang or not evt.content:
            return None
        known = {" ".join(text.split()) for text in self._texts(evt.replaced or "", lang)}
        added = [text for text in self._texts(evt.content, lang) if " ".join(text.split()) not in known]
        return "\n".join(filter(self.keep, added)) or None

    def _texts(self, source: str, lang: str) -> list[str]:
        kinds = {self.kind} if isinstance(self.kind, str) else self.kind or ()
        if self.pattern is None:
            return [node.text.rstrip() for node in ast_grep.find_kinds(source, lang, kinds)]
        # With no language named, a pattern meets files of languages in which it is not code.
        try:
            return [node.text for node in ast_grep.find_all(source, lang, self.pattern)]
        except ast_grep.PatternError:
            if self.lang:
                raise
            return []


def apply_contexts(
    prompt: Prompt, evt: BaseHookEvent, contexts: Iterable[PromptContext], *, max_len: int = CONTEXT_LENGTH
) -> Prompt | None:
    """Add a block for each context, cut to `max_len`. None if a required one is empty."""
    for context in contexts:
        text = context.content(evt) or ""
        if context.required and not text.strip():
            return None
        prompt = prompt.context(context.tag, cut(text, max_len))
    return prompt


def with_defaults(contexts: Iterable[PromptContext]) -> list[PromptContext]:
    """The rule's own contexts, then those that every prompt gets and the rule has not replaced."""
    own = list(contexts)
    standard: list[PromptContext] = [BeforeEdit(), AfterEdit(), PendingToolCall()]
    return own + [context for context in standard if not any(isinstance(c, type(context)) for c in own)]


def cut(text: str, limit: int) -> str:
    """`text`, ending in an ellipsis if it had to be shortened to `limit` characters."""
    return text if len(text) <= limit else text[:limit] + "…"
