"""What hook files import. docs/reference.md is the manual.

Each name loads its module on first use, so that importing the library costs next to nothing.
`__init__.pyi` lists the same names for type checkers.
"""

from importlib import import_module
from typing import Any

_EXPORTS = {
    "app": "hook on",
    "ast_grep": "COMMENT_TYPES Match SyntaxNode",
    "cmd": """
        Arguments Call Cmd Command CommandLine CommandMatches CommandSchema Expansion Occurrence Operand
        Option OptionIs PathMatches PathsMatch Redirect Target Targets Word
    """,
    "code_rules": "Pattern diff_lint lint rewrite_code",
    "conditions": """
        Agent And Annotated Commits Content CustomCommandLineCondition CustomInputTypeCondition CwdHasFiles
        FilePath FreshSession FromSubagent Headless LambdaCondition Not Or Redirects Runs ScratchPath
        SkipPermissions SourceEdits TestFile Tool ToolInput
    """,
    "context": "HookContext",
    "events": """
        BaseHookEvent MessageDisplayEvent NotificationEvent PermissionRequestEvent PostToolUseEvent
        PostToolUseFailureEvent PreCompactEvent PreToolUseEvent ResourcePressureEvent SessionEndEvent
        SessionStartEvent StopEvent SubagentStartEvent SubagentStopEvent ToolHookEvent ToolRewriteEvent
        UserPromptSubmitEvent
    """,
    "file": "File categorize_files read_json read_text",
    "history.conditions": """
        EditedSource FromTeammate InPlanMode NON_SOURCE_SUFFIXES RanCommand ReadFile Regex
        RewritingExistingPlan TouchedFile UsedSkill UsedTool UserSaid Waiting skill_name_matches
    """,
    "history.fixtures": "T TranscriptFixture",
    "history.view": "History Turn",
    "host": "CapabilityError HostError",
    "langs": "LANG_GLOBS",
    "grammar": "has_nominal_subject is_past_predicate subject_kind",
    "language": "Clause NlpSignal Phrase",
    "llm.calls": "ModelError model_ready reject_answer",
    "llm.classifier": """
        Binary BinaryAnswer DecideError Decision Label LabelAnswer Refused Score ScoreAnswer classify
    """,
    "llm.confirm": "CONFIRMED Confirm UNCONFIRMED",
    "llm.contexts": """
        AfterEdit BeforeEdit Introduced PendingToolCall PromptContext UserMessages apply_contexts
    """,
    "llm.primitives": "llm_approve llm_gate llm_nudge prompt_check",
    "llm.verdicts": "GateVerdict NudgeVerdict PromptCheckVerdict SafetyVerdict",
    "loading.new_syntax": "parse_hook_source",
    "primitives.commands": "block_command warn_command",
    "primitives.nudge": "gate nudge",
    "primitives.permissions": "approve deny",
    "primitives.provision": "install_binary",
    "primitives.rewrite": "Rewritten WalkContext rewrite_command rewrite_command_occurrences set_tool_input",
    "prompt": "Prompt",
    "registry": "Options",
    "settings": "HooksSettings build_settings",
    "signals": "Signal Signals",
    "state": "Deque DurableState SessionSlot SessionStore WorkflowState session_state workflow_state",
    "style": "StyleDiffRule StyleRule Violation styleguide",
    "tasks": "BackgroundTask SessionCron Task Tasks",
    "testing.types": "Allow Ask Block FileFixture Input Rewrite Warn",
    "tickets": "Decide Names Proposal Reach Rule Ticket Tickets Touched UserAnswered UserRuled",
    "tools": """
        BashCall EditCall EditSpan ExitPlanModeCall GlobCall GrepCall MultiEditCall NotebookEditCall
        OtherCall ReadCall SkillCall SpanEditCall TaskCall TaskCreateCall TaskUpdateCall ToolCall
        ToolCallBase WorkflowCall WriteCall
    """,
    "types": """
        Action CLAUDE_EVENTS CustomCondition Event HOST_EVENTS HookResponse HookResult InlineTests
        TCondition
    """,
    "util.paths": "resolve_binary",
    "workflow_scripts": "WorkflowScript workflow_opt_matches workflow_opt_values workflow_script_source",
    "workflows": "Artifact Step Workflow text_matches workflow",
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'captain_hook' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"captain_hook.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
