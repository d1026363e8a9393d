"""The advisory rules of general, steering and performance, as Claude Code's model hears them."""

from capthook.service import lifecycle
from tests.builtin.test_plain_english import PLAIN, REPLY
from tests.support.claude import bash, installed_home
from tests.support.drive import heard
from tests.support.model_server import ModelServer


def write(file, content):
    return {"tool": "Write", "input": {"file_path": str(file), "content": content}}


def test_each_advisory_pack_is_heard(tmp_path):
    with ModelServer() as model, installed_home(tmp_path) as home:
        home.write(home.paths.config, model.config.replace("openai", "cerebras"))
        home.write(".claude/skills/writing-docs/SKILL.md", "---\ndescription: Write docs\n---\nBe brief.")
        model.say({"fire": True, "reasoning": "It divides by zero."}, PLAIN)
        # Started here, it can reach the model server from outside the session's network namespace.
        lifecycle.start(home.env)
        app = home.project / "app.py"
        explore = {"subagent_type": "Explore", "description": "Look", "prompt": "Find the parser"}
        script = [
            write(app, "# one\n# two\n# three\n# four\nx = 1\n"),
            write(app, "x = 1 / 0\n"),
            [
                {"text": "That failure is pre-existing. I'm holding the fix until the tests finish."},
                bash("ls"),
            ],
            bash("grep -rn needle . ; sleep 0"),
            write(home.project / "README.md", "# App\n"),
            {"tool": "Agent", "input": {**explore, "run_in_background": False}, "turns": [{"text": "Here"}]},
            bash("sleep 0"),
            {"text": "Done."},
            {"text": REPLY},
        ]

        report = home.session(
            script, flags=("--allowedTools", "Bash,Write"), env={"CEREBRAS_API_KEY": "key"}, raw=True
        )

    denied, written = report["calls"][:2]
    assert denied["is_error"] and "line 1 has 4 lines" in denied["content"] and not written["is_error"]
    for words in (
        "`writing-docs` skill",
        "It divides by zero.",
        "still a problem",
        "large root",
        "do not hold it",
    ):
        assert words in heard(report)
    finished = [
        event["tool_use_result"]
        for event in report["stream"]
        if "resolvedModel" in str(event.get("tool_use_result"))
    ]
    assert "sonnet" in finished[0]["resolvedModel"]
    assert (report["result"], report["unused_turns"]) == (PLAIN, 0)
