"""The answers that the model-judged primitives ask for."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class _Verdict(BaseModel):
    # Most workers never call a model, and should not pay to build its validators.
    model_config = ConfigDict(defer_build=True)


class GateVerdict(_Verdict):
    """Whether to block, and why."""

    block: bool
    reasoning: str


class NudgeVerdict(_Verdict):
    """Whether to show the advice, and why."""

    fire: bool
    reasoning: str


class PromptCheckVerdict(_Verdict):
    """Whether to pass, warn or block, and why."""

    action: Literal["ok", "warning", "block"]
    reason: str


class SafetyVerdict(_Verdict):
    """Whether the call is safe to run without asking the user, and why."""

    safe: bool
    reasoning: str


class BoolAnswer(_Verdict):
    """A yes or a no."""

    answer: bool


class IntAnswer(_Verdict):
    """A whole number."""

    answer: int
