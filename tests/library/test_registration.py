import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import captain_hook
from tests.library.harness import PRELUDE


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("on(Event.Stop)(lambda: None)", "one argument"),
        ("on(Event.Stop)(lambda a, b: None)", "one argument"),
        ("on(lambda evt: None)", "events first"),
        ('hook("Stop", "m")', "members of Event"),
        ("hook(Event.Stop, lambda evt: 1)", "must be text"),
        ('hook(Event.Stop, "m", only_if=["Bash"])', "not a condition"),
        ('hook(Event.Stop, "m", skip_if=[lambda evt: True])', "LambdaCondition"),
        ('hook(Event.Stop, "m", only_if=[Headless])', "write Headless()"),
        ('hook(Event.Stop, "m", only_if=Headless())', "list of conditions"),
        ('hook(Event.Stop, "m", only_if=[Not("x")])', "not a condition"),
        ('hook(Event.Stop, "m", only_if=[Tool("Bash")])', "this rule runs on Stop"),
        ('hook(Event.Stop, "m", max_fire=1)', "unknown option 'max_fire'"),
        ('hook(Event.Stop, "m", max_fires="1")', "must be a count"),
        ('hook(Event.Stop, "m", max_fires=True)', "must be a count"),
        ('hook(Event.Stop, "m", id=5)', "id must be text"),
        ('hook(Event.Stop, "m", on_incomplete=True)', "on_incomplete must be text"),
        ('hook(Event.PreToolUse, "m", programs=[["git"]])', "list of names"),
        ('hook(Event.Stop, "m", transcript_events="3")', "from 1 to 256"),
        *(
            (f'{condition}(["a", "b"])', f"{condition} takes strings, one to an argument")
            for condition in ("Runs", "Tool", "FilePath", "Agent", "CwdHasFiles", "UserSaid", "TouchedFile")
        ),
        ('hook(Event.Stop | Event.SessionEnd, "m", async_=True)', "Stop waits for"),
        ('hook(Event.PostToolUse, "m", mandatory=True)', "mandatory"),
        ('hook(Event.Stop, "m", transcript_events=257)', "from 1 to 256"),
        ('hook(Event.Stop, "m", id="a"); hook(Event.Stop, "n", id="a")', "already used"),
        ('hook(Event.PreToolUse, "m", tickets=object())', "needs block=True"),
        ('block_command([], reason="r")', "empty"),
        ('block_command("(", reason="r")', "unterminated"),
        ("rewrite_command()", "either"),
        ('rewrite_command("a", "b", to=str)', "either"),
        ('rewrite_command("a", "b", note=str)', "callable note"),
        ("rewrite_command_occurrences(to=max, visit=max)", "either"),
        ("rewrite_command_occurrences(to=max, block_if=max)", "needs block="),
        ('rewrite_command_occurrences(visit=max, note="n")', "visit= takes no"),
        ("Input(command=1)", "takes str, not int"),
        ('Input("ls")', "positional"),
        ('FileFixture(name="../a")', "inside"),
    ],
)
def test_a_bad_registration_names_its_file_line_and_cause(bench, source, cause):
    pack = bench.load_files({"bad.py": PRELUDE + source})
    [failure] = pack.failures

    assert (failure.file, failure.line) == (".claude/hooks/bad.py", 3)
    assert cause in failure.message
    assert pack.rules == []


def test_ids_are_unique_and_survive_edits_elsewhere(bench):
    rules = 'nudge("a")\nnudge("a")\n' + '@on(Event.Stop)\ndef check(evt):\n    "Says why."\n' * 2
    before = [rule.info for rule in bench.load(rules).rules]
    after = [rule.info for rule in bench.load(f'nudge("new")\nnudge("x", id="mine")\n{rules}').rules]

    assert len({info.id for info in before}) == 4
    assert [info.id for info in after[1:]] == ["mine", *(info.id for info in before)]
    assert (before[2].id, before[2].summary, before[0].line, after[2].line) == (
        "rules.check",
        "Says why.",
        3,
        5,
    )


@pytest.mark.parametrize(
    ("only_if", "tools", "programs"),
    [
        ('Tool("Agent")', {"Agent", "Task"}, None),
        ('Tool("Bash"), Runs("/bin/Git", "x")', {"Bash", "Execute", "exec_command"}, ("git",)),
        ('Or(Runs("a"), And(Runs("b"), Runs("c")))', {"Bash", "Execute", "exec_command"}, ("a", "b")),
        ('Or(Runs("a"), Tool("Read"))', {"Bash", "Execute", "exec_command", "Read"}, None),
        ('Or(Runs("a"), FromSubagent())', None, None),
        ('Not(Runs("a"))', None, None),
        ('LambdaCondition(print), Runs("a")', None, None),
        ('type("Mine", (Runs,), {"check": lambda self, evt: True})("a")', None, None),
    ],
)
def test_routing_hints_never_exclude_a_call_that_could_matter(bench, only_if, tools, programs):
    [rule] = bench.load(f'hook(Event.PreToolUse, "m", only_if=[{only_if}], skip_if=[Runs("z")])').rules
    assert (rule.info.tools and set(rule.info.tools), rule.info.programs) == (tools, programs)


def test_options_reach_the_supervisor(bench):
    first, second = bench.load("""
        on(Event.PreToolUse, mandatory=True, on_incomplete="stop", advisory_on_deny=True, programs=["git"],
           skip_if=[Not(FilePath("a/*"))])(lambda evt: None)
        hook(Event.PreToolUse, "m", later=True)
    """).rules
    info = first.info

    assert (info.mandatory, info.on_incomplete, info.advisory_on_deny) == (True, "stop", True)
    assert (info.programs, info.paths, info.fixed_text) == (("git",), ("a/*",), False)
    assert (second.info.timing, second.info.fixed_text) == ("later", True)


def test_a_rule_sees_only_its_window_of_the_history(bench):
    bench.passes("""
        @on(Event.Stop, transcript_events=2, tests={Input(transcript=[T.user("a")] * 5): Warn("^2$")})
        def count(evt):
            return evt.warn(len(evt.ctx.t))
    """)


def test_a_handler_that_returns_text_is_told_what_to_return(bench):
    bench.load('on(Event.PreToolUse)(lambda evt: "stop")')
    with pytest.raises(TypeError, match=r"evt\.warn"):
        bench.bash("ls")


def test_every_public_name_exists_for_python_and_for_type_checkers():
    stub = ast.parse(Path(captain_hook.__file__).with_suffix(".pyi").read_text())
    declared = {
        name.name: node.module
        for node in stub.body
        if isinstance(node, ast.ImportFrom)
        for name in node.names
    }

    assert sorted(declared) == captain_hook.__all__
    for name, module in declared.items():
        assert getattr(captain_hook, name) is getattr(importlib.import_module(module), name)


@pytest.mark.parametrize(
    "statement",
    [
        "from captain_hook.types import Command, Tool, Event, Pattern, RanCommand, Signal, TCondition",
        "from captain_hook.conditions import skill_name_matches, UserSaid, workflow_script_source",
        "from captain_hook.events import BaseHookEvent, PreToolUseEvent",
        "from captain_hook.state import record_fire, fired_this_turn",
        "from captain_hook.testing import Input, T, TranscriptFixture",
        "from captain_hook.util.reqenv import getenv, env_map, cwd, seconds_left",
        "from captain_hook.util.paths import resolve_project_dir",
        "from captain_hook import app, styleguide, StyleRule, HookContext, PromptContext; app.hook",
        "from captain_hook import Tickets, Proposal, Reach, Rule, Names",
        "from captain_hook import UserAnswered, UserRuled, Touched, Decide",
        "from cc_transcript.command import Occurrence, Command, CommandLine, parse_command_line",
        "import captain_hook as c; assert c.Command is c.cmd.Command is not c.types.Command",
    ],
)
def test_the_import_paths_of_published_packs_resolve(bench, statement):
    assert bench.load_files({"a.py": f"{statement}  # captain_hook"}).failures == []


def test_the_library_loads_nothing_heavy_and_nothing_of_the_supervisor():
    script = (
        "import sys; from captain_hook import *; import captain_hook.runtime;"
        "print(*{'spacy', 'httpx', 'trio', 'loguru', 'capthook'} & set(sys.modules))"
    )
    root = Path(captain_hook.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", script], text=True, cwd=root).strip() == ""


@pytest.mark.parametrize(
    "rule",
    [
        'hook(Event.PreToolUse, "m", block=True, only_if={})',
        'gate("m", only_if={})',
        'deny("m", only_if={})',
    ],
)
def test_conditions_that_can_be_read_only_once_are_not_lost(bench, rule):
    bench.load(rule.format('map(Runs, ["make"])'))

    assert bench.bash("ls") is None
    assert bench.bash("make").action == "block"


@pytest.mark.parametrize(
    "rule",
    [
        'lint(pattern="eval($X)", message="m", {})',
        'diff_lint(lambda old, new: [], message="m", {})',
        'rewrite_code("eval($X)", "parse($X)", {})',
        "styleguide({})",
    ],
)
def test_code_rules_take_their_conditions_as_other_rules_do(bench, rule):
    assert bench.load(rule.format("only_if=None, skip_if=None")).rules

    [failure] = bench.load_files({"rules.py": PRELUDE + rule.format("only_if=Headless()")}).failures
    assert "list of conditions" in failure.message


@pytest.mark.parametrize(
    ("rule", "skips"),
    [
        ('hook(Event.SubagentStop, "m", block=True, {})', False),
        ('hook(Event.SubagentStop, "m", {})', True),
        ('gate("m", {})', False),
        ('llm_gate("p", message="m", {})', False),
        ('llm_nudge("p", message="m", {})', True),
        ('workflow(label="l", marker="m", steps=[], {})', False),
    ],
)
def test_only_advice_skips_planning_agents_unless_the_rule_says_otherwise(bench, rule, skips):
    for given, expected in ((None, skips), (True, True), (False, False)):
        [loaded] = bench.load(rule.format(f"skip_planning_agents={given}")).rules
        assert loaded.skip_planning_agents is expected


def test_a_gate_holds_the_call_also_when_its_tool_condition_is_nested(bench):
    bench.load('gate("m", only_if=[And(Runs("make"), Not(Headless()))])')

    assert [rule.info.events for rule in bench.pack.rules] == [("PreToolUse",)]
    assert bench.bash("make").action == "block"


def test_one_program_needs_no_list(bench):
    [rule] = bench.load('hook(Event.PreToolUse, "m", programs="git")').rules

    assert rule.info.programs == ("git",)
