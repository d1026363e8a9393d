"""What an editing tool is about to do to a file's text."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from captain_hook.tools import (
    EditCall,
    EditSpan,
    MultiEditCall,
    NotebookEditCall,
    SpanEditCall,
    ToolCallBase,
    WriteCall,
)


def spans_of(call: ToolCallBase) -> tuple[EditSpan | EditCall, ...]:
    """The replacements that a call makes, in order."""
    return call.edits if isinstance(call, MultiEditCall) else (call,) if isinstance(call, EditCall) else ()


def new_text(call: ToolCallBase) -> str | None:
    """The text that a call writes."""
    match call:
        case WriteCall(content=text) | NotebookEditCall(new_source=text):
            return text
        case EditCall() | SpanEditCall():
            return call.new
        case MultiEditCall():
            return "\n".join(span.new for span in call.edits)
    return None


def text_after(call: ToolCallBase, before: str) -> str | None:
    """The whole file after a call, or None if the tool would refuse the call or its effect is unknown."""
    if not isinstance(call, EditCall | MultiEditCall):
        return call.content if isinstance(call, WriteCall) else None
    text = before
    for span in spans_of(call):
        found = text.count(span.old)
        if found != 1 and not (found and span.old and span.replace_all):
            return None
        text = text.replace(span.old, span.new)
    return text


def with_new_text(call: ToolCallBase, change: Callable[[str], str], span_key: str | None) -> dict[str, Any]:
    """A call's input with `change` applied to each field that holds new text."""
    raw = call.raw
    match call:
        case WriteCall():
            return raw | {"content": change(call.content)}
        case EditCall():
            return raw | {"new_string": change(call.new)}
        case NotebookEditCall() if call.new_source:
            return raw | {"new_source": change(call.new_source)}
        case SpanEditCall() if span_key and call.new is not None:
            return raw | {span_key: change(call.new)}
        case MultiEditCall():
            pairs = zip(raw["edits"], call.edits, strict=True)
            return raw | {"edits": [edit | {"new_string": change(span.new)} for edit, span in pairs]}
    return raw
