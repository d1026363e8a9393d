"""Answer an inline test's model requests without a model."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from captain_hook.host import Request
from captain_hook.host import models as wire
from captain_hook.llm.classifier import BinaryAnswer, LabelAnswer, ScoreAnswer

PLACEHOLDER = "inline test stub"
_SCRIPTED = "scripted by an inline test"
DEFAULTS = {
    "block": True,
    "fire": True,
    "confident": True,
    "safe": False,
    "allow": False,
    "action": "block",
    "reason": PLACEHOLDER,
    "reasoning": PLACEHOLDER,
}
EMPTY_VALUES = {"boolean": False, "integer": 0, "number": 0, "string": PLACEHOLDER, "array": [], "object": {}}
MODEL_REQUESTS = (wire.AskModel, wire.Classify, wire.ModelIsReady, wire.RejectCompletion, wire.SafetyRules)


@dataclass(frozen=True)
class ModelStub:
    """Holds a test's `llm=` (verdict fields, "text" or "error") and `decide=` (answers by question id)."""

    llm: Mapping[str, Any] | None = None
    decide: Mapping[str, Any] | None = None

    def answer(self, request: Request[Any]) -> Any:
        """The reply to one of `MODEL_REQUESTS`."""
        match request:
            case wire.AskModel():
                return self._complete(request.schema)
            case wire.Classify():
                return self._classify(request.questions)
            case wire.ModelIsReady():
                return True
            case wire.RejectCompletion():
                raise AssertionError(f"the stubbed verdict is not valid; set it with llm=: {request.detail}")
        return None

    def _error(self) -> Any:
        error = (self.llm or {}).get("error") or (self.decide or {}).get("error")
        return error() if isinstance(error, type) else error

    def _values(self) -> dict[str, Any]:
        decided = {name: _plain(answer) for name, answer in (self.decide or {}).items()}
        return {**DEFAULTS, **decided, **(self.llm or {})}

    def _complete(self, schema: dict[str, Any] | None) -> wire.Completion | wire.Failure:
        error, values = self._error(), self._values()
        if isinstance(error, BaseException):
            error.add_note(_SCRIPTED)
            raise error
        if schema is None:
            return wire.Completion(str(values.get("text", values.get("answer", PLACEHOLDER))))
        fields = {}
        for name, field in schema.get("properties", {}).items():
            choices = _resolve(field, schema).get("enum")
            if name in (self.llm or {}) or (name in values and (not choices or values[name] in choices)):
                fields[name] = values[name]
            elif name in schema.get("required", ()):
                fields[name] = _empty(field, schema)
        return wire.Completion(json.dumps(to_jsonable_python(fields)))

    def _classify(self, questions: Mapping[str, wire.Question]) -> wire.Classified | wire.Failure:
        if error := self._error():
            return wire.Failure("timeout" if isinstance(error, TimeoutError) else "rejected", str(error))
        given = {**self._values(), **(self.decide or {})}
        if not given.keys() & questions.keys():
            return wire.Failure("no_key", "this test gives no `decide=` answer")
        return wire.Classified({name: _odds(given.get(name)) for name in questions}, model="stub")


def is_scripted(error: BaseException) -> bool:
    """Whether this is the `error` of an inline test, which stands for a failed call."""
    return _SCRIPTED in getattr(error, "__notes__", ())


def _plain(answer: Any) -> Any:
    match answer:
        case BinaryAnswer(p_yes):
            return p_yes >= 0.5
        case LabelAnswer(choice):
            return choice
    return answer


def _odds(answer: Any) -> wire.Odds | None:
    match answer:
        case BinaryAnswer(p_yes, confidence):
            return wire.Odds(p_yes, {}, confidence)
        case LabelAnswer(value, probabilities, confidence) | ScoreAnswer(value, probabilities, confidence):
            return wire.Odds(value, dict(probabilities), confidence)
        case int() | float():
            return wire.Odds(float(answer), {}, 1)
        case str():
            return wire.Odds(answer, {answer: 1}, 1)
    return None


def _resolve(field: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    return schema["$defs"][field["$ref"].rpartition("/")[2]] if "$ref" in field else field


def _empty(field: dict[str, Any], schema: dict[str, Any]) -> Any:
    """The plainest value that a required field can hold."""
    field = _resolve(field, schema)
    if "const" in field or "enum" in field:
        return field["const"] if "const" in field else field["enum"][0]
    if "anyOf" in field:
        return _empty(field["anyOf"][-1], schema)
    if "properties" in field:
        return {name: _empty(field["properties"][name], schema) for name in field.get("required", ())}
    return field.get("minimum", EMPTY_VALUES.get(field.get("type", "null")))
