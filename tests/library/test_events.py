import json
import os
import re
import subprocess
from pathlib import Path

import pytest

import captain_hook as ch
from captain_hook import Action, Event, File, HookResult
from captain_hook.catalog import SpanEdit, ToolMapping
from captain_hook.tools import parse_call

PAYLOADS = Path(__file__).parents[1] / "data" / "payloads"


def captured(bench, name):
    payload = json.loads((PAYLOADS / f"{name}.json").read_text())
    return bench.event(payload["hook_event_name"], **payload)


def test_events_keep_their_documented_order():
    assert " ".join(Event.__members__) == (
        "PreToolUse PostToolUse PostToolUseFailure UserPromptSubmit Stop SubagentStop SubagentStart "
        "PreCompact Notification SessionStart SessionEnd PermissionRequest MessageDisplay ResourcePressure"
    )


@pytest.mark.parametrize("name", Event.__members__)
def test_an_empty_payload_gives_empty_attributes(bench, name):
    evt = bench.event(name)

    assert type(evt) is getattr(ch, f"{name}Event")
    assert evt.event is Event[name]
    assert not evt.cmd
    empty = "tool_name file content old replaced pre_image post_image user_prompt agent_type command_line"
    assert [key for key in empty.split() if getattr(evt, key) is not None] == []
    assert (evt.annotations, evt.background_tasks, evt.is_subagent) == ({}, (), False)
    assert hasattr(evt, "rewrite") == (name in ("PreToolUse", "PermissionRequest"))


@pytest.mark.parametrize(
    ("capture", "attribute", "expected"),
    [
        ("PreToolUse-Agent", "agent_type", "general-purpose"),
        ("PreToolUse-Agent", "parent_agent_type", None),
        ("PreToolUse-Bash-subagent", "agent_type", None),
        ("PreToolUse-Bash-subagent", "parent_agent_type", "general-purpose"),
        ("PreToolUse-Bash-subagent", "is_subagent", True),
        ("PreToolUse-Bash", "cwd", Path("/home/dev/project")),
        ("SubagentStop", "agent_type", "general-purpose"),
        ("PostToolUseFailure-Bash", "is_interrupt", False),
        ("SessionStart-resume", "source", "resume"),
        ("SessionEnd-clear", "reason", "clear"),
        ("Notification-idle_prompt", "notification_type", "idle_prompt"),
        ("MessageDisplay", "final", True),
        ("Stop-background", "last_assistant_message", "Waiting."),
    ],
)
def test_captured_payloads_fill_the_attributes(bench, capture, attribute, expected):
    assert getattr(captured(bench, capture), attribute) == expected


@pytest.mark.parametrize("tool", ["Bash", "Edit", "Glob", "Grep", "Read", "Skill", "Write", "Agent", "MCP"])
def test_captured_tool_calls_are_typed(bench, tool):
    expected = {"Agent": "Task", "MCP": "Other"}.get(tool, tool)
    assert type(captured(bench, f"PreToolUse-{tool}").input).__name__ == f"{expected}Call"


def test_background_tasks_keep_their_own_fields(bench):
    [task] = captured(bench, "Stop-background").background_tasks
    assert (task.type, task.status, task.raw["agent_type"]) == ("subagent", "running", "general-purpose")


def test_calls_suit_keyword_patterns_and_rename_fields():
    match parse_call("Task", {"prompt": "p", "subagent_type": "Explore", "name": "scout"}):
        case ch.TaskCall(agent_type="Explore", agent_name=teammate, name=tool):
            assert (teammate, tool) == ("scout", "Task")
        case other:
            pytest.fail(repr(other))
    assert parse_call("Grep", {"pattern": "x", "type": "py"}).file_type == "py"
    assert parse_call("TaskUpdate", {"taskId": "3", "status": "completed"}).task_id == "3"
    assert parse_call("Execute", {"command": "a | b"}).command_line.primary.executable == "b"
    assert parse_call("Create", {"file_path": "a", "content": ""}).matches("Edit|Write")
    assert not parse_call("MultiEdit", {"file_path": "a", "edits": []}).matches("Edit")


def test_malformed_input_is_an_other_call_but_an_odd_detail_hides_nothing(bench):
    assert bench.tool("Edit", file_path="a", old_string="", new_string="real", new="decoy").content == "real"
    assert "command" in parse_call("Bash", {"command": 7}).error
    assert isinstance(bench.event(tool_name="Edit", tool_input="text").input, ch.OtherCall)
    assert bench.tool("Bash", command="ls", timeout="soon").input == ch.BashCall(name="Bash", command="ls")


def test_an_mcp_tool_named_bash_has_no_command(bench):
    evt = bench.tool("mcp__x__Bash", command="ls")
    assert ch.Tool("Bash").check(evt)
    assert not evt.cmd


def test_a_command_also_serves_as_text(bench):
    evt = bench.tool("Bash", command="git status")
    assert evt.command is evt.cmd
    assert "status" in evt.command
    assert evt.command.startswith("git")
    assert re.search(r"t\s+s", evt.command)
    assert evt.command_line.primary.args == ("status",)


def test_a_mapped_tool_behaves_like_its_model(bench):
    mapping = ToolMapping("Edit", SpanEdit("path", "text", "drop"))
    call = {"tool_name": "mcp__x__patch", "tool_input": {"path": "a.py", "text": "old"}}
    evt = bench.event(mapping=mapping, **call)

    assert ch.Tool("Edit").check(evt)
    assert not ch.Tool("Edit").check(bench.event(**call))
    assert (evt.file, evt.content, evt.post_image) == (Path("a.py"), "old", None)
    assert evt.rewrite_content(str.upper).updated_input == {"path": "a.py", "text": "OLD"}
    call["tool_input"]["drop"] = True
    assert bench.event(mapping=mapping, **call).content is None


@pytest.mark.parametrize(
    ("old", "every", "after"),
    [("b", False, "a X a"), ("a", False, None), ("a", True, "X b X"), ("z", True, None), ("", False, None)],
)
def test_post_image_is_what_the_edit_would_leave(bench, old, every, after):
    bench.write("f.txt", "a b a")
    evt = bench.tool("Edit", file_path="f.txt", old_string=old, new_string="X", replace_all=every)
    assert (evt.pre_image, evt.post_image, evt.replaced) == ("a b a", after, old)


def test_multi_edits_apply_in_order(bench):
    bench.write("f.txt", "a")
    edits = [{"old_string": "a", "new_string": "b"}, {"old_string": "b", "new_string": "c"}]
    evt = bench.tool("MultiEdit", file_path="f.txt", edits=edits)

    assert (evt.old, evt.content, evt.post_image) == ("a\nb", "b\nc", "c")
    assert [edit["new_string"] for edit in evt.rewrite_content(str.upper).updated_input["edits"]] == [
        "B",
        "C",
    ]
    assert evt.rewrite_content(str.lower) is None


def test_a_write_replaces_the_file_on_disk_only_before_it_runs(bench):
    bench.write("f.txt", b"\xef\xbb\xbfone\r\n")
    assert bench.tool("Write", file_path="f.txt", content="two").replaced == "one\n"
    assert bench.tool("Write", file_path="new.txt", content="two").replaced == ""
    assert bench.tool("Write", "PostToolUse", file_path="f.txt", content="two").replaced is None


def test_annotations_come_from_comments_and_marked_lines_only(bench):
    assert bench.tool("Bash", command="ls # ccx:raw ccx:ack=7").annotations == {"raw": None, "ack": "7"}
    assert bench.tool("Bash", command="echo '# ccx:raw'").annotations == {}
    assert bench.tool("Agent", prompt="Go.\nccx: role=fix quick\nsee ccx: no").annotations == {
        "role": "fix",
        "quick": None,
    }
    assert bench.tool("Skill", skill="s", args="ccx: a=1").annotations == {"a": "1"}


def test_results_carry_what_was_given(bench):
    evt = bench.tool("Bash", command="ls", timeout=5)

    assert evt.block("\n  a\n  b\n", system_message="s") == HookResult(
        action=Action.block, message="a\nb", system_message="s"
    )
    assert evt.warn("a", ("n", [1]), {"k": None}).message == 'a\nn: [1]\n{"k": null}'
    assert (evt.context("a").action, evt.context("a").approve, evt.warn("a").approve) == ("warn", False, True)
    assert (evt.allow().action, evt.ask("why").action) == ("allow", "ask")
    assert evt.rewrite_command("ls -l", note="n") == HookResult(
        action=Action.rewrite, updated_input={"command": "ls -l", "timeout": 5}, note="n"
    )
    assert evt._tool_input["command"] == "ls"


def test_a_file_stands_in_for_its_path(bench):
    path = bench.write("src/app.py", "import os\n")
    file = File(path)

    assert (file, os.fspath(file), str(file), file.stem, file.is_file()) == (
        path,
        str(path),
        str(path),
        "app",
        True,
    )
    assert file.matches("app.*") and file.matches("**/src/*") and not File("app.py").matches("**/app.py")
    assert file.under("src/") and not file.under("rc/")
    assert file.contains("^import") and not file.contains("sys") and not File("/missing").contains("")
    assert ch.categorize_files(["a.py", "test_a.py", "a.md"]) == (["a.py"], ["test_a.py"], ["a.md"])
    assert (ch.read_json(bench.write("a.json", "[1]")), ch.read_json(path, "bad")) == ([1], "bad")


def test_call_cli_runs_in_the_project_and_fails_like_subprocess(bench):
    ctx = bench.event().ctx

    assert (
        ctx.call_cli(["sh", "-c", 'pwd; cat; echo "$X"'], input="in ", env={"X": "y"})
        == f"{bench.project}\nin y\n"
    )
    with pytest.raises(subprocess.CalledProcessError) as failed:
        ctx.call_cli(["sh", "-c", "echo no >&2; exit 3"])
    assert (failed.value.returncode, failed.value.stderr) == (3, "no\n")
    with pytest.raises(subprocess.TimeoutExpired):
        ctx.call_cli(["sleep", "30"], timeout=0.05)
    with pytest.raises(FileNotFoundError):
        ctx.call_cli(["capthook-no-such-program"])
    assert ctx.call_cli(["false"], throw=False) is None


def test_git_views_follow_the_repository(bench):
    outside = bench.event().ctx
    assert (outside.current_branch, outside.changed_paths, outside.diff()) == (None, None, None)
    first, second = bench.write("a b.txt", "1\n"), bench.write("c.txt", "1\n")
    outside.call_cli(
        ["sh", "-c", "git init -qb work && git add . && git -c user.name=t -c user.email=t@t commit -qm m"]
    )
    first.write_text("unstaged\n" * 100)
    second.write_text("staged\n")
    outside.git("add", "c.txt")
    ctx = bench.event().ctx

    assert (ctx.repo_root, ctx.current_branch, ctx.changed_paths) == (bench.project, "work", {first, second})
    assert "+unstaged" in ctx.diff() and "+staged" in ctx.diff()
    assert "unstaged" not in ctx.diff("staged") + ctx.diff(scope="c.txt") + ctx.diff(commit="HEAD")
    assert len(ctx.diff(budget=50)) < 250 < len(ctx.diff())
    assert ctx.git("log", "--format=%s") == "m\n"
