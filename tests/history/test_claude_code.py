"""Gates, rewrites and history under the real Claude Code."""

import json

import pytest

from captain_hook import Waiting
from tests.history.support import event, holds
from tests.support.claude import bash, installed_home

RULES = """
import json
from captain_hook import *

gate("Run the tests before you stop", only_if=[EditedSource()], skip_if=[RanCommand("sh", "test.sh")])

rewrite_command(r"^touch old-", "touch new-", note="Renamed it")

@on(Event.PreToolUse, only_if=[Runs("echo", "report")])
def report(evt):
    t = evt.ctx.t
    tasks = [task.subject for task in evt.tasks.open]
    return evt.block(json.dumps([t.prompts(), t.commands(), t.count_failures(), t.has_command("ls"), tasks]))
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with installed_home(tmp_path_factory.mktemp("claude")) as made:
        made.hooks(RULES)
        made.write("test.sh", "touch tested\n")
        made.cli("caps", "grant", "local", "rewrite", "--yes")
        yield made


def transcript_of(home, report):
    return next(home.paths.claude_dir.glob(f"projects/*/{report['session_id']}.jsonl"))


def test_a_stop_gate_holds_the_agent_until_it_has_run_the_tests(home):
    def session(*after_the_edit):
        (home.project / "app.py").unlink(missing_ok=True)
        edit = {"tool": "Write", "input": {"file_path": str(home.project / "app.py"), "content": "x = 1\n"}}
        return home.session([edit, *after_the_edit], flags=("--allowedTools", "Bash,Write"))

    held = session({"text": "Finished early."}, bash("sh test.sh"), {"text": "Tested."})
    assert (held["result"], held["unused_turns"]) == ("Tested.", 0) and (home.project / "tested").exists()
    assert "Run the tests before you stop" in json.dumps(held["context"])
    with event(transcript_of(home, held)) as evt:
        assert len(evt.ctx.t.turns) == 1 and evt.ctx.t.mentions("Run the tests before")

    unheld = session(bash("sh test.sh"), {"text": "Tested first."})
    assert unheld["result"] == "Tested first." and "Run the tests" not in json.dumps(unheld["context"])


def test_a_rewrite_changes_the_command_and_leaves_the_permission_prompt_in_place(home):
    # Nobody answers a prompt under `-p`, so a call that needs one is refused.
    script = [bash("touch old-allowed"), bash("touch old-prompted"), {"text": "Done."}]
    allowed = "Bash(touch new-allowed),Bash(touch old-prompted)"
    report = home.session(script, flags=("--allowedTools", allowed))

    assert [call["is_error"] for call in report["calls"]] == [False, True]
    assert [file.name for file in home.project.glob("[no][el][wd]-*")] == ["new-allowed"]
    assert "Renamed it" in json.dumps(report["context"])


def test_rules_see_every_call_once_and_a_background_agent_until_it_reports(home):
    brief = {"description": "List", "prompt": "List the files.", "subagent_type": "general-purpose"}
    script = [
        bash("true"),
        bash("false"),
        {"tool": "TaskCreate", "input": {"subject": "Tidy up", "description": "Later"}},
        {
            "tool": "Agent",
            "input": {**brief, "run_in_background": True},
            "turns": [bash("sleep 1; ls"), {"text": "Four."}],
        },
        {"text": "Waiting."},
        bash("echo report"),
        {"text": "Done."},
    ]
    report = home.session(script, prompt="Look around.", env={"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"})

    content = next(
        call["content"] for call in report["calls"] if call["input"].get("command") == "echo report"
    )
    assert json.dumps([["Look around."], ["true"], 1, True, ["Tidy up"]]) in content
    lines = [json.loads(line) for line in transcript_of(home, report).read_text().splitlines()]
    waited = next(
        n for n, line in enumerate(lines) if line["type"] == "assistant" and "Waiting." in str(line)
    )
    assert holds(Waiting(), lines[: waited + 1]) and not holds(Waiting(), lines)
