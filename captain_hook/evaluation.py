"""Run one rule on one event."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from captain_hook.catalog import ConditionStep
from captain_hook.events import BaseHookEvent, SubagentStartEvent, SubagentStopEvent, ToolRewriteEvent
from captain_hook.host.language import LanguageUnavailable
from captain_hook.registry import RUNNING, Rule
from captain_hook.routing import reads_command
from captain_hook.types import Action, HookResult, TCondition

Steps = list[ConditionStep] | None


def run_rule(rule: Rule, evt: BaseHookEvent, steps: Steps = None) -> HookResult | None:
    """The rule's result. Each check that it makes is appended to `steps`; exceptions propagate."""
    try:
        return evaluate(rule, evt, steps)
    except LanguageUnavailable:
        return None


def evaluate(rule: Rule, evt: BaseHookEvent, steps: Steps) -> HookResult | None:
    """`run_rule`, except that a rule which is off for want of spaCy raises too."""
    token = RUNNING.set(rule)
    try:
        if _exempt(rule, evt, steps):
            return None
        result = _answer(rule, evt) if _applies(rule.only_if, rule.skip_if, evt, steps) else None
        if rule.guards_commands or (result is not None and result.action is Action.allow):
            return _unless_unreadable(rule, evt, result, steps)
        return result
    finally:
        RUNNING.reset(token)


def _exempt(rule: Rule, evt: BaseHookEvent, steps: Steps) -> bool:
    if rule.respect_gitignore and evt._gitignored:
        option = "respect_gitignore"
    elif rule.skip_planning_agents and _is_planning_agent(evt):
        option = "skip_planning_agents"
    else:
        return False
    if steps is not None:
        steps.append(ConditionStep("option", option, True))
    return True


def _is_planning_agent(evt: BaseHookEvent) -> bool:
    return (
        isinstance(evt, (SubagentStartEvent, SubagentStopEvent))
        and evt.agent_type in evt.ctx.effective_settings.planning_agents
    )


def _applies(
    only_if: Sequence[TCondition], skip_if: Sequence[TCondition], evt: BaseHookEvent, steps: Steps
) -> bool:
    for condition in only_if:
        if not _holds("only_if", condition, evt, steps):
            return False
    return not any(_holds("skip_if", condition, evt, steps) for condition in skip_if)


def _holds(
    clause: Literal["only_if", "skip_if"], condition: TCondition, evt: BaseHookEvent, steps: Steps
) -> bool:
    held = bool(condition.check(evt))
    if steps is not None:
        plain = type(condition).__repr__ is object.__repr__
        steps.append(
            ConditionStep(clause, f"{type(condition).__name__}()" if plain else repr(condition), held)
        )
    return held


def _answer(rule: Rule, evt: BaseHookEvent) -> HookResult | None:
    result = rule.handler(evt)
    if result is None:
        return None
    if not isinstance(result, HookResult):
        raise TypeError(f"the handler returned {result!r}: return None, or a result such as evt.warn(...)")
    if result.confirm is not None and result.action is Action.block and evt.tool_name:
        from captain_hook.llm.confirm import confirmed

        return confirmed(evt, result)
    return result


def _unless_unreadable(
    rule: Rule, evt: BaseHookEvent, result: HookResult | None, steps: Steps
) -> HookResult | None:
    """A line that was not read to its end earns no approval, and gets past no guard unasked."""
    action = result and result.action
    if not (isinstance(evt, ToolRewriteEvent) and evt.cmd) or action in (Action.block, Action.ask):
        return result
    # A syntax error hides no command, since the rest is still listed. It only forfeits an approval.
    if (reason := evt.cmd.line.unreadable) is None:
        return None if action is Action.allow and evt.cmd.line.syntax_error else result
    if steps is not None:
        steps.append(ConditionStep("option", f"unreadable command: {reason}", True))
    only_if, skip_if = (
        [c for c in clause if not reads_command(c)] for clause in (rule.only_if, rule.skip_if)
    )
    if rule.guards_commands and _applies(only_if, skip_if, evt, None):
        return evt.ask(
            f"This command could not be checked: {reason}. Confirm it, or split it into simpler ones."
        )
    return None
