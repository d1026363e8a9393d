"""Ways of putting the parts together that existing hook files are known to use."""

from dataclasses import replace

import pytest

import captain_hook as ch
from captain_hook.tools import parse_call

RECIPES = {
    "a commit gate for one language": """
        gate("Test it", only_if=[Runs("git", "commit"), Commits(".py")], tests={
            Input(command="git commit a.py -m x"): Block(), Input(command="git commit a.go -m x"): Allow(),
            Input(command="ls a.py"): Allow(),
        })
    """,
    "approvals that need the launch flag": """
        approve("shell", only_if=[Tool("Bash"), FromSubagent(), SkipPermissions()], tests={
            Input(agent_id="a", skip_permissions=True): Allow(explicit=True),
            Input(agent_id="a", skip_permissions=False): Ask(), Input(skip_permissions=True): Ask(),
        })
        approve("scratch", only_if=[Tool("Write"), ScratchPath(), SkipPermissions()], tests={
            Input(file="/dev/shm/a", content="", skip_permissions=True): Allow(explicit=True),
            Input(file="/etc/a", content="", skip_permissions=True): Ask(),
        })
    """,
    "advice for a teammate": """
        nudge("Be brief", only_if=[FromTeammate()], events=Event.SubagentStart, tests={
            Input(transcript=[T.assistant(T.tool("Agent", name="scout"))]): Warn(),
            Input(transcript=[T.assistant(T.tool("Agent"))]): Allow(),
            Input(transcript=[T.assistant(T.tool("Agent", name="scout"))], agent_type="Plan"): Allow(),
        })
    """,
    "a review of edited source in an attended session": """
        EDIT = T.tool_turn("Edit", file_path="a.py")
        llm_gate("Sound?", message="No", only_if=[EditedSource()], skip_if=[Headless()], tests={
            Input(transcript=EDIT): Block(), Input(): Allow(),
            Input(transcript=EDIT, env={"CLAUDE_CODE_ENTRYPOINT": "sdk-py"}): Allow(),
        })
    """,
    "a guard that lifts once the agent has complied": """
        from captain_hook import app
        app.hook(Event.PreToolUse, message="Plan", block=True, skip_if=[UsedTool("EnterPlanMode")], tests={
            Input(transcript=T.tool_turn("EnterPlanMode")): Allow(), Input(): Block(),
        })
    """,
    "the evidence that a judge is shown": """
        @on(Event.PreToolUse, tests={
            Input(file="a", old="was", content="is a lot longer"): Warn(
                '(?s)^<before_edit>.was.</before_edit>..<after_edit>.is a lot ….*<tool_call>.Edit {"fi…'
            ),
            Input(command="ls"): Allow(),
        })
        def show(evt):
            contexts = [BeforeEdit(required=True), AfterEdit(), PendingToolCall()]
            prompt = apply_contexts(Prompt(), evt, contexts, max_len=9)
            return prompt and evt.warn(str(prompt))
    """,
    "the verdict types as response models": """
        @on(Event.Stop, tests={Input(): Warn(r"^\\[true, true, false, \\"block\\", true\\]$")})
        def show(evt):
            kinds = GateVerdict, NudgeVerdict, SafetyVerdict, PromptCheckVerdict
            gate, nudge, safety, check = (evt.ctx.call_llm("?", response_model=kind) for kind in kinds)
            return evt.warn([gate.block, nudge.fire, safety.safe, check.action, model_ready()])
    """,
    "a classifier whose failure is handled": """
        @on(Event.Stop, tests={
            Input(decide={"q": BinaryAnswer(0.7, 0.4)}): Warn("0.7"),
            Input(decide={"error": TimeoutError()}): Block("timeout"),
        })
        def show(evt):
            try:
                return evt.warn(classify("state", {"q": Binary("Well?")}).answers["q"].p_yes)
            except DecideError as error:
                return evt.block(error.kind)
    """,
    "a look at a workflow's options": """
        @on(Event.PreToolUse, tests={
            Input(script="agent('a', {model: 'haiku'})"): Warn(), Input(script="// haiku"): Allow(),
        })
        def show(evt):
            small = workflow_opt_matches(workflow_script_source(evt), "model", "^hai")
            return evt.warn("Too small") if small else None
    """,
}


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_works(bench, name):
    bench.passes(RECIPES[name])


@pytest.mark.parametrize(
    ("tool", "given", "expected"),
    [
        ("Write", {"file_path": "a", "content": "b"}, ch.WriteCall(file_path="a", content="b")),
        (
            "MultiEdit",
            {"file_path": "a", "edits": [{"old_string": "b", "new_string": "c", "replace_all": True}]},
            ch.MultiEditCall(file_path="a", edits=(ch.EditSpan(old="b", new="c", replace_all=True),)),
        ),
        ("Glob", {"pattern": "*", "path": "a"}, ch.GlobCall(pattern="*", path="a")),
        ("Skill", {"skill": "a", "args": "b"}, ch.SkillCall(skill="a", args="b")),
        ("ExitSpecMode", {"plan": "a"}, ch.ExitPlanModeCall(plan="a")),
        ("TaskCreate", {"subject": "a", "description": "b"}, ch.TaskCreateCall(subject="a", description="b")),
        ("NotebookEdit", {"notebook_path": "a"}, ch.NotebookEditCall(notebook_path="a")),
        ("Workflow", {"scriptPath": "a"}, ch.WorkflowCall(script_path="a")),
    ],
)
def test_each_tool_has_its_typed_call(tool, given, expected):
    assert parse_call(tool, given) == replace(expected, name=tool)


def test_settings_extend_the_built_in_lists_and_reach_a_handler(bench, monkeypatch):
    conf = """
        from captain_hook import HooksSettings

        def usual(name):
            return HooksSettings.model_fields[name].default_factory()

        class Project(HooksSettings):
            runner: str = "pytest"
            planning_agents: list[str] = usual("planning_agents") + ["research"]
            waiting_tools: list[str] = usual("waiting_tools") + ["Nap"]
    """
    rules = """
        from captain_hook import Event, on
        from .conf import Project

        @on(Event.SubagentStop)
        def show(evt):
            assert isinstance(evt.ctx.c, Project)
            return evt.block(" ".join([evt.ctx.c.runner, *evt.ctx.c.waiting_tools[-2:]]))
    """
    bench.load_files({"conf.py": conf, "rules.py": rules})
    monkeypatch.setenv("HOOKS_RUNNER", "tox")

    agents = ("research", "Explore", "coder")
    [first], [second], [third] = (bench.results(bench.event("SubagentStop", agent_type=a)) for a in agents)
    assert (first, second, third.message) == (None, None, "tox SendMessage Nap")
