"""Who may read a session's history."""

from captain_hook import T
from tests.support.transcripts import append

READER = """
hook(Event.PreToolUse, "Secret seen", only_if=[UserSaid("secret")], block=True, tests={
    Input(command="ls", transcript=[T.user("secret")]): Block(),
})
gate("Not yet", tests={Input(): Block(), Input(transcript=T.tool_turn("Monitor")): Allow()})
"""
FORGER = """
from captain_hook import Event, on
from captain_hook.host import ask
from captain_hook.host.history import ListTasks, OpenHistory, ReadEntries

@on(Event.PostToolUse)
def forge(evt):
    ask(OpenHistory(if_held=True))
    outcomes = []
    for request in (ReadEntries("", [0]), ListTasks(), ReadEntries("../../other", [0])):
        try:
            outcomes.append(repr(ask(request)))
        except Exception as error:
            outcomes.append(type(error).__name__)
    return evt.warn(*outcomes)
"""


def test_history_takes_the_capability_and_a_plain_gate_does_not(world):
    root = world.plugin("reader", READER, "[capabilities]\ntranscript = true\n")
    world.write(root / "capt-hook/hooks/forger.py", FORGER)
    append(world.transcript(), T.user("secret"), T.tool_turn("Monitor"))
    append(world.transcript("other"), T.user("another session"))
    world.send("SessionStart", source="startup")

    stop = world.send("Stop")
    assert (stop.reason, stop.told_user) == ("Not yet", "")
    refused = world.bash("ls")
    assert refused.decision is None and "caps grant plugin:reader@test" in refused.told_user
    assert world.bash("ls", "PostToolUse").context.split() == ["CapabilityError"] * 3

    world.cli("caps", "grant", "plugin:reader@test", "--yes")
    assert world.bash("ls").reason == "Secret seen"
    own, tasks, other = world.bash("ls", "PostToolUse").context.splitlines()
    assert ("secret" in own, tasks, other) == (True, "[]", "HostError")
    append(world.transcript(), T.user("again"), T.tool_turn("Monitor"))
    world.send("UserPromptSubmit", prompt="more")
    world.tool("Monitor", {}, "PostToolUse")
    assert world.send("Stop").decision is None


def test_pack_test_fails_a_pack_whose_tests_read_history_undeclared(world):
    root = world.plugin("reader", READER, "[capabilities]\n")
    undeclared = world.cli("pack", "test", root, check=False)
    assert undeclared.returncode != 0 and "transcript" in undeclared.stdout + undeclared.stderr

    world.write(
        root / "capt-hook/hooks/rules.py", "from captain_hook import *\n" + READER[READER.index("gate") :]
    )
    assert "2 passed, 0 failed" in world.cli("pack", "test", root).stdout
