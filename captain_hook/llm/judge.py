"""Gather a rule's evidence, and get the model's verdict on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError

from captain_hook.host.models import Size
from captain_hook.llm import calls
from captain_hook.llm.classifier import Binary, BinaryAnswer, Label, LabelAnswer, Question, decide
from captain_hook.llm.contexts import PromptContext, apply_contexts, cut, with_defaults
from captain_hook.llm.stub import is_scripted
from captain_hook.prompt import Prompt

if TYPE_CHECKING:
    from captain_hook.events import BaseHookEvent

Backend = Literal["llm", "jev"]
CLASSIFIER_REASONING = "The classifier judged so."


@dataclass(frozen=True)
class Evidence:
    """What a rule shows the model besides its question."""

    contexts: Sequence[PromptContext]
    max_context: int
    transcript: calls.HistoryWindow
    diff: bool | str

    def attach(self, prompt: Prompt, evt: BaseHookEvent, signals: Sequence[str]) -> Prompt | None:
        """`prompt` with the evidence; None if something required is empty."""
        prompt = prompt.context("context", cut("\n".join(signals), self.max_context))
        built = apply_contexts(prompt, evt, with_defaults(self.contexts), max_len=self.max_context)
        if built is None:
            return None
        diff = calls.diff_text(evt.ctx, self.diff)
        if self.diff and not (diff or "").strip():
            return None
        built = calls.with_history(evt.ctx, built.context("diff", diff), self.transcript)
        # The transcript is written late, so the words that caused this event may not be in it yet.
        for tag in ("prompt", "last_assistant_message"):
            built = built.context(tag, cut(evt._raw.get(tag) or "", self.max_context))
        return built


@dataclass(frozen=True)
class Judge:
    """One rule's question, with all that is needed to put it."""

    prompt: Prompt
    response_model: type[BaseModel]
    evidence: Evidence
    size: Size
    agent: bool
    timeout: float
    backend: Backend

    def verdict(self, evt: BaseHookEvent, signals: Sequence[str]) -> Any:
        """The validated verdict; None if there is nothing to judge, or no model answers."""
        prompt = self.evidence.attach(self.prompt, evt, signals)
        if prompt is None:
            return None
        if self.backend == "jev" and (questions := self._questions()) and calls.model_ready("jev"):
            return self._classified(prompt, questions)
        return verdict_or_none(
            prompt, self.response_model, size=self.size, timeout=self.timeout, agent=self.agent
        )

    def _questions(self) -> dict[str, Question]:
        """One for each bool or enum field; none if the verdict needs more than a classifier can give."""
        questions: dict[str, Question] = {}
        for name, field in self.response_model.model_fields.items():
            text = f"{self.prompt.system_text}\n{self.prompt.ask_text}\n{field.description or ''}".strip()
            if field.annotation is bool:
                questions[name] = Binary(f"{text}\nShould `{name}` be true?")
            elif labels := _labels(field.annotation):
                questions[name] = Label(f"{text}\nWhat should `{name}` be?", dict.fromkeys(labels))
            elif field.is_required() and field.annotation is not str:
                return {}
        return questions

    def _classified(self, prompt: Prompt, questions: dict[str, Question]) -> BaseModel | None:
        decision = decide(str(Prompt(contexts=prompt.contexts)), questions)
        fields = self.response_model.model_fields
        values: dict[str, Any] = {name: CLASSIFIER_REASONING for name in fields if fields[name].is_required()}
        for name in questions:
            match decision.answers[name] if decision else None:
                case BinaryAnswer(p_yes):
                    values[name] = p_yes >= 0.5
                case LabelAnswer(choice):
                    values[name] = choice
                case _:
                    return None
        try:
            return self.response_model.model_validate(values)
        except ValidationError:
            return None


def verdict_or_none(prompt: Prompt, response_model: type[BaseModel], **request: Any) -> Any:
    """A failed call gives no verdict. The host has recorded it, or an inline test has scripted it."""
    try:
        return calls.complete(prompt, response_model, **request)
    except Exception as error:
        if isinstance(error, calls.ModelError) or is_scripted(error):
            return None
        raise


def _labels(annotation: Any) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        options = [member.value for member in annotation]
    else:
        options = list(get_args(annotation)) if get_origin(annotation) is Literal else []
    return options if all(isinstance(option, str) for option in options) else []
