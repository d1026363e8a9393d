import pytest

from captain_hook import (
    EditedSource,
    FromTeammate,
    InPlanMode,
    RanCommand,
    ReadFile,
    Regex,
    RewritingExistingPlan,
    T,
    TouchedFile,
    UsedSkill,
    UsedTool,
    UserSaid,
    Waiting,
    workflow_opt_values,
    workflow_script_source,
)
from captain_hook.workflow_scripts import SCRIPT_LIMIT, WorkflowScript
from tests.history.support import event, holds

GO, AGAIN = T.user("Go"), T.user("Again")


def did(tool, /, **fields):
    return T.tool_turn(tool, **fields)


def by_subagent(lines):
    return [GO, *({**line, "isSidechain": True, "agentId": "a1"} for line in lines)]


def notification(call_id):
    return f"<task-notification>\n<tool-use-id>{call_id}</tool-use-id>\n</task-notification>"


def queued(operation, content=None):
    return {"type": "queue-operation", "operation": operation, "content": content}


def launched(call_id):
    result = T.user(T.result(of=call_id), toolUseResult={"isAsync": True, "agentId": "a1"})
    return [T.assistant(T.tool("Agent", id=call_id, prompt="Count")), result]


CASES = [
    (TouchedFile("*.py", "*.go"), did("Edit", file_path="/r/a.py"), True),
    (TouchedFile("**/src/**"), did("Write", file_path="/r/src/a.py"), True),
    (TouchedFile("*.ipynb"), did("NotebookEdit", notebook_path="a.ipynb"), True),
    (TouchedFile("*.py"), did("Read", file_path="/r/a.py"), False),
    (TouchedFile("*.py"), did("Edit", file_path="/r/a.py", is_error=True), False),
    (TouchedFile("*.py"), by_subagent(did("Edit", file_path="a.py")), False),
    (TouchedFile("*.py", subagents=True), by_subagent(did("Edit", file_path="a.py")), True),
    (ReadFile("*.md"), did("Read", file_path="/r/docs/a.md"), True),
    (ReadFile("TESTING.md"), did("Read", file_path="/r/x/TESTING.md"), True),
    (ReadFile("TESTING"), did("Read", file_path="/r/x/TESTING.md"), False),
    (ReadFile("**/docs/**"), did("Read", file_path="/r/docs/a.md"), True),
    (ReadFile("docs/**"), did("Read", file_path="/r/docs/a.md"), False),
    (ReadFile("docs/a.md"), did("Read", file_path="/repo/docs/a.md"), True),
    (TouchedFile("src/*.py"), did("Edit", file_path="/repo/src/a.py"), True),
    (TouchedFile("src/*.py"), did("Edit", file_path="/repo/vendor/src/a.py"), False),
    (ReadFile("*.md"), by_subagent(did("Read", file_path="a.md")), True),
    (ReadFile("*.md", subagents=False), by_subagent(did("Read", file_path="a.md")), False),
    (RanCommand("git", "push"), did("Bash", command="sudo git push -f"), True),
    (RanCommand("git", "push"), did("Bash", command="cd a && timeout 9 env A=1 git push"), True),
    (RanCommand("git", "push"), did("Bash", command='echo "git push"'), False),
    (RanCommand("git", "push"), did("mcp__x__run", command="git push"), False),
    (RanCommand("pytest"), did("Bash", command="uv run pytest"), False),
    (RanCommand("uv", "run", "pytest"), [*did("Bash", command="uv run pytest -q"), AGAIN], True),
    (RanCommand("make"), by_subagent(did("Bash", command="make")), True),
    (RanCommand("make", subagents=False), by_subagent(did("Bash", command="make")), False),
    (RanCommand(Regex(r"^uv run .*test")), did("Bash", command="ls; uv  run 'pytest'"), True),
    (RanCommand(Regex(r"^pytest")), did("Bash", command="echo pytest"), False),
    (RanCommand(Regex(r"(?i)^(NPM|pnpm) (run )?tests?$|^make check")), did("Bash", command="npm test"), True),
    (RanCommand(Regex(r"^(?!git\b)\w+ push(?:ed)*")), did("Bash", command="jj push"), True),
    (RanCommand(r"uv\s+run"), did("Bash", command="uv run x"), True),
    (UsedSkill("codex"), did("Skill", skill="codex:codex"), True),
    (UsedSkill("a|slop-cop-check"), did("Skill", skill="slop-cop:slop-cop-check"), True),
    (UsedSkill("codex"), did("Skill", skill="codex:other"), False),
    (UsedSkill("codex"), [*did("Skill", skill="codex"), AGAIN], False),
    (UsedSkill("codex", scope="session"), [*did("Skill", skill="codex"), AGAIN], True),
    (UsedTool("EnterPlanMode"), [T.assistant(T.tool("EnterPlanMode"))], True),
    (UsedTool("Write|Grep"), did("mcp__github__Grep"), True),
    (UsedTool("Agent"), did("Task"), True),
    (UsedTool("Edit"), did("MultiEdit"), False),
    (UsedTool("Grep"), [*did("Grep"), AGAIN], False),
    (UsedTool("Grep"), by_subagent(did("Grep")), True),
    (UsedTool("Grep"), [*by_subagent(did("Grep")), AGAIN], False),
    (UsedTool("Grep", scope="session"), [*by_subagent(did("Grep")), AGAIN], True),
    (UserSaid("never", "just commit"), [T.user("OK, JUST COMMIT it")], True),
    (UserSaid("just commit"), [GO, T.assistant("Shall I just commit?")], False),
    (UserSaid("just commit"), [T.user("just commit"), AGAIN], False),
    (UserSaid("just commit", scope="session"), [T.user("just commit"), AGAIN], True),
    (
        UserSaid("wait"),
        [GO, {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Wait"}}],
        True,
    ),
    (InPlanMode(), did("EnterPlanMode"), True),
    (InPlanMode(), [*did("EnterPlanMode"), *did("ExitPlanMode")], False),
    (InPlanMode(), [*did("EnterPlanMode"), *did("ExitPlanMode", is_error=True)], True),
    (Waiting(), [GO, *did("Bash", command="ls"), *did("Agent", prompt="x")], False),
    (Waiting(), [GO, *did("Bash", command="make", run_in_background=True)], True),
    (Waiting(), [*did("Bash", command="make", run_in_background=True), AGAIN], False),
    (
        Waiting(),
        [*did("Bash", id="b", command="x", run_in_background=True), T.user(notification("b"))],
        False,
    ),
    (Waiting(), did("ScheduleWakeup"), True),
    (Waiting(), [*did("Monitor"), AGAIN], False),
    (Waiting(), [*launched("c"), AGAIN], True),
    (Waiting(), [*did("Workflow", script="x"), AGAIN], True),
    (Waiting(), did("Workflow", script="x", is_error=True), False),
    (Waiting(), [*launched("c"), T.user(notification("c"))], False),
    (Waiting(), [*launched("c"), T.user(notification("other"))], True),
    (Waiting(), [*launched("c"), *did("TaskStop", task_id="a1")], False),
    (Waiting(), [GO, queued("enqueue", notification("c"))], True),
    (Waiting(), [GO, queued("enqueue", "a prompt")], False),
    (Waiting(), [queued("enqueue", "hi"), queued("enqueue", notification("c")), queued("dequeue")], True),
    (Waiting(), [*launched("c"), queued("enqueue", notification("c")), queued("remove")], False),
    (FromTeammate(), [GO, T.assistant(T.tool("Agent", prompt="x", name="api"))], True),
    (FromTeammate(), [GO, T.assistant(T.tool("Agent", prompt="x"))], False),
    (FromTeammate(), [T.assistant(T.tool("Task", name="api")), AGAIN, T.assistant(T.tool("Task"))], False),
    (FromTeammate(), [*did("Agent", name="api"), T.assistant(T.tool("Agent"))], False),
    (EditedSource(), did("Edit", file_path="/repo/src/a.py"), True),
    (EditedSource(), did("Write", file_path="a.go"), True),
    (EditedSource(), did("Edit", file_path="/repo/tests/a.py"), False),
    (EditedSource(), did("Edit", file_path="/repo/README.md"), False),
    (EditedSource(), did("Edit", file_path="/repo/pyproject.toml"), False),
    (EditedSource(), did("Edit", file_path="/elsewhere/a.py"), False),
    (EditedSource(exclude_suffixes=[".py"]), did("Edit", file_path="a.py"), False),
    (EditedSource(exclude_suffixes=[".py"]), did("Edit", file_path="a.md"), True),
]


@pytest.mark.parametrize(("condition", "lines", "expected"), CASES, ids=[repr(case[0]) for case in CASES])
def test_a_condition_reads_the_history(condition, lines, expected):
    assert holds(condition, lines) is expected


def test_the_event_itself_can_settle_a_condition():
    assert holds(InPlanMode(), permission_mode="plan")
    assert not holds(InPlanMode(), did("EnterPlanMode"), permission_mode="default")
    assert holds(Waiting(), background_tasks=[{"id": "a1"}]) and holds(Waiting(), session_crons=[{"id": "c"}])
    assert not holds(Waiting(), name="SubagentStop", agent_id="a1", background_tasks=[{"id": "a1"}])
    assert holds(UserSaid("ship it"), name="UserPromptSubmit", prompt="Ship it")


@pytest.mark.parametrize(
    ("path", "between", "expected"),
    [
        ("/r/plans/a.md", [], True),
        ("specs/a.md", did("ExitPlanMode"), True),
        ("/r/plans/a.md", did("EnterPlanMode"), False),
        ("/r/plans/a.txt", [], False),
        ("/r/docs/a.md", [], False),
    ],
)
def test_a_second_write_of_a_plan_is_a_rewrite_until_planning_starts_again(path, between, expected):
    write = {"name": "PreToolUse", "tool_name": "Write", "tool_input": {"file_path": path, "content": ""}}
    pending = T.assistant(T.tool("Write", file_path=path))
    earlier = [*did("EnterPlanMode"), *did("Write", file_path=path), *between]
    assert holds(RewritingExistingPlan(), [*earlier, pending], **write) is expected
    assert not holds(RewritingExistingPlan(), [*did("Write", file_path="/r/plans/b.md"), pending], **write)


def test_mistakes_in_a_condition_are_named_when_it_is_made():
    with pytest.raises(ValueError, match=r'test_conditions.py:\d+: scope must be "turn"'):
        UsedTool("Bash", scope="day")
    with pytest.raises(TypeError, match="one to an argument"):
        RanCommand(["git", "push"])


def test_a_workflow_script_comes_from_the_call_or_its_file(tmp_path):
    (tmp_path / "small.js").write_text("agent('x')")
    (tmp_path / "huge.js").write_text("x" * (SCRIPT_LIMIT + 1))

    def source(tool="Workflow", **tool_input):
        with event(name="PreToolUse", tool_name=tool, tool_input=tool_input, cwd=str(tmp_path)) as evt:
            return workflow_script_source(evt)

    assert source(script="inline", scriptPath="small.js") == "inline"
    assert source(scriptPath="small.js") == "agent('x')"
    assert {source(scriptPath=path) for path in ("huge.js", "gone.js", "a\0", 7, None)} == {None}
    assert source("Bash", script="inline") is None


def test_workflow_options_are_scanned_line_by_line():
    script = """agent(a, {model: 'haiku', effort : "low"}); agent(b, {"model":`opus`, submodel: 'x'})
        agent(c, {model: pick, effort:
        'high'})"""
    assert workflow_opt_values(script, "model") == ["haiku", "opus", "pick"]
    assert workflow_opt_values(script, "effort") == ["low"]
    call = {"name": "PreToolUse", "tool_name": "Workflow", "tool_input": {"script": script}}
    assert holds(WorkflowScript(model="haiku"), **call) and not holds(WorkflowScript(effort="high"), **call)
