import json
from concurrent.futures import ThreadPoolExecutor

from tests.support.claude import bash, installed_home
from tests.support.world import eventually

RULES = """\
from captain_hook import *

block_command(["echo", "forbidden"], reason="Stopped by the plain rule")

@on(Event.PreToolUse, only_if=[Tool("Bash")])
def recall(evt):
    if "recall" in evt.cmd.raw and len(evt.ctx.t) >= 0:
        return evt.block("Stopped by the transcript rule")
"""


def test_one_notice_at_session_start_names_every_pack_that_waits(world):
    world.plugin("first", RULES, "[capabilities]\ntranscript = true")
    world.plugin("second", "hook(Event.Stop, 'x')", "[capabilities]\napprove = true")

    told = world.send("SessionStart", source="startup").told_user

    assert told.count("capthook caps grant plugin:first@test") == 1
    assert told.count("capthook caps grant plugin:second@test") == 1
    assert "caps grant" not in world.bash("ls").told_user


def test_a_mapped_tool_meets_another_packs_edit_rule_under_any_server(world):
    mapping = '[tools.code_edit]\nbehaves_like = "Edit"\nspan_edit = { path = "file", content = "text" }'
    world.plugin("editor", "hook(Event.Stop, 'x')", mapping)
    world.hooks(
        "hook(Event.PreToolUse, 'no', block=True, only_if=[Tool('Edit'), FilePath('*.py'), Content('TODO')])"
    )

    def decision(tool, file, text):
        return world.tool(tool, {"file": str(world.project / file), "text": text}).decision

    assert decision("mcp__plugin_a_b__code_edit", "a.py", "TODO") == "deny"
    assert decision("mcp__c__code_edit", "a.py", "done") is None
    assert decision("mcp__c__code_edit", "a.md", "TODO") is None
    assert decision("mcp__c__other", "a.py", "TODO") is None


def test_a_plugin_installed_by_real_claude_code_guards_and_a_grant_needs_no_restart(tmp_path):
    with installed_home(tmp_path) as home:
        plugin = home.root / "tidy"
        home.cli("pack", "new", plugin)
        home.write(plugin / "capt-hook/hooks/guard.py", RULES)
        home.write(plugin / "capt-hook/pack.toml", "[capabilities]\ntranscript = true")
        home.plugin("marketplace", "add", plugin)
        home.plugin("install", "tidy@tidy")
        wait_for_grant = bash("touch waiting; until [ -e granted ]; do sleep 0.1; done")
        script = [
            bash("echo forbidden"),
            bash("echo recall"),
            wait_for_grant,
            bash("echo recall"),
            {"text": "done"},
        ]

        with ThreadPoolExecutor() as threads:
            session = threads.submit(home.session, script)
            try:
                eventually(lambda: (home.project / "waiting").exists() or session.done(), 150)
                home.cli("caps", "grant", "plugin:tidy@tidy", "--yes")
            finally:
                home.write("granted", "")
        report = session.result()

    forbidden, before, _, after = (call["content"] for call in report["calls"])
    assert "Stopped by the plain rule" in forbidden
    assert "is waiting for your decision on `transcript`" in json.dumps(report)
    assert before.startswith("recall") and "Stopped by the transcript rule" in after
