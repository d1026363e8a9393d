import json

from tests.support.claude import bash, installed_home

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


def test_a_plugin_installed_by_real_claude_code_guards_and_a_grant_needs_no_restart(tmp_path):
    with installed_home(tmp_path) as home:
        plugin = home.root / "tidy"
        home.cli("pack", "new", plugin)
        home.write(plugin / "capt-hook/hooks/guard.py", RULES)
        home.write(plugin / "capt-hook/pack.toml", "[capabilities]\ntranscript = true")
        home.plugin("marketplace", "add", plugin)
        home.plugin("install", "tidy@tidy")
        script = [bash("echo forbidden"), bash("echo recall"), {"text": "done"}]

        before = home.session(script)
        pid = json.loads(home.cli("status", "--json").stdout)["pid"]
        home.cli("caps", "grant", "plugin:tidy@tidy", "--yes")
        after = home.session(script)

        assert json.loads(home.cli("status", "--json").stdout)["pid"] == pid
    assert "Stopped by the plain rule" in before["calls"][0]["content"]
    assert before["calls"][1]["content"].startswith("recall")
    assert "is waiting for your decision on `transcript`" in json.dumps(before)
    assert "Stopped by the transcript rule" in after["calls"][1]["content"]
    assert "is waiting" not in json.dumps(after)
