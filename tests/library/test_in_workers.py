"""The library in real, confined workers behind a real supervisor."""

from tests.support.world import PATIENCE, eventually


def logged(world, text):
    return eventually(lambda: world.paths.log.exists() and text in world.paths.log.read_text())


def at_once(world, count, command):
    calls = [world.begin_tool("Bash", {"command": command}) for _ in range(count)]
    return [call.result(PATIENCE) for call in calls]


def test_a_fire_cap_is_exact_under_parallel_calls_and_counts_each_agent(shared):
    shared.hooks('nudge("Mind the cap", only_if=[Runs("make")], max_fires=3)')

    assert "Mind" not in shared.bash("ls").context
    assert sum("Mind" in answer.context for answer in at_once(shared, 12, "make")) == 3
    assert "Mind" in shared.bash("make", agent_id="helper").context
    assert "Mind" in shared.bash("make", session_id="another").context


def test_mutate_loses_no_update_and_durable_state_outlives_the_session(shared):
    shared.hooks(
        """
        class Calls(WorkflowState):
            n: int = 0

        class Total(DurableState):
            n: int = 0

        @on(Event.PreToolUse)
        def count(evt):
            with Calls.mutate(evt) as calls, Total.mutate(evt) as total:
                # Parks the rule while it holds both locks, so that the others get to try.
                evt.ctx.call_cli(["true"])
                calls.n += 1
                total.n += 1
            return evt.context(f"{calls.n} of {total.n}")
        """,
        grant=["exec=true"],
    )

    assert {answer.context for answer in at_once(shared, 8, "ls")} == {f"{n} of {n}" for n in range(1, 9)}
    assert shared.bash("ls", session_id="later").context == "1 of 9"


def test_state_belongs_to_one_pack(shared):
    source = (
        'on(Event.PreToolUse, only_if=[Runs("mine")])(lambda e: e.warn("{}") if e.ctx.s.once("k") else None)'
    )
    shared.hooks(source.format("local"))
    shared.plugin("other", source.format("plugin"))

    assert shared.bash("mine").context.split() == ["local", "plugin"]
    assert shared.bash("mine").context == ""


def test_settings_come_from_the_calling_session_and_no_other_variable_does(shared):
    shared.write(
        ".claude/hooks/conf.py",
        """
        from captain_hook import HooksSettings

        class Settings(HooksSettings, env_prefix="MYAPP_"):
            test_command: str = "pytest"
        """,
    )
    shared.hooks("""
        import os

        @on(Event.PreToolUse)
        def show(evt):
            return evt.context(f"{evt.ctx.c.test_command} {'MYAPP_OTHER' in os.environ}")
    """)

    assert shared.bash("ls").context == "pytest False"
    assert shared.bash("ls", env={"MYAPP_TEST_COMMAND": "mtest", "MYAPP_OTHER": "x"}).context == "mtest False"
    assert shared.bash("ls").context == "pytest False"


def test_an_async_rule_runs_after_the_reply_and_logs_through_loguru(shared):
    release = shared.project / "release"
    shared.program("hold", f"while [ ! -e {release} ]; do sleep 0.05; done; echo released")
    shared.hooks(
        """
        from loguru import logger

        @on(Event.PostToolUse, async_=True)
        def slow(evt):
            logger.info("the program said {}", evt.ctx.call_cli(["hold"], timeout=120))
            return evt.warn("dropped")
        """,
        grant=["exec=hold"],
    )

    assert shared.bash("ls", "PostToolUse").context == ""
    release.touch()
    assert logged(shared, "the program said released")
    assert "dropped" not in shared.bash("ls").stdout


def test_install_binary_runs_only_once_exec_is_granted(shared):
    marker = shared.write(".claude/hooks/bin/get.sh", "touch installed").with_name("installed")
    shared.hooks('install_binary("bin/get.sh", label="mytool")')

    shared.send("SessionStart", source="startup")
    assert logged(shared, "install_binary mytool: did not run")
    assert not marker.exists()

    shared.cli("caps", "grant", "local", "exec=/bin/sh", "--yes")
    shared.send("SessionStart", source="resume")
    assert logged(shared, "install_binary mytool: done")
    assert marker.exists()


def test_a_gate_holds_once_a_turn(shared):
    shared.hooks('gate("Run the tests")')

    assert "Run the tests" in shared.send("Stop", stop_hook_active=False).reason
    assert shared.send("Stop", stop_hook_active=False).decision is None
    shared.send("UserPromptSubmit", prompt="more")
    assert shared.send("Stop", stop_hook_active=False).decision == "block"


def test_inline_tests_get_fixtures_and_stubs_inside_the_sandbox(shared):
    shared.hooks("""
        import subprocess
        from pathlib import Path

        GIVEN = dict(file=FileFixture(name="a/b.txt", content="text", home=True), commands={"gh pr": "open"})

        @on(Event.PreToolUse, tests={Input(**GIVEN): Warn("^text open$"), Input(**GIVEN): Allow()})
        def look(evt):
            state = subprocess.run(["gh", "pr", "view"], capture_output=True, text=True).stdout
            return evt.warn(f"{(Path.home() / 'a/b.txt').read_text()} {state}")
    """)
    report = shared.cli("test", check=False).stdout

    assert "1 passed, 1 failed" in report
    assert "Allow()" in report and "warn: 'text open'" in report


def test_a_file_may_look_programs_up_and_import_the_project_as_it_loads(shared):
    tool = shared.program("mytool", "true")
    shared.write("project_rules.py", "WORD = 'found'")
    shared.hooks("""
        from project_rules import WORD

        hook(Event.PreToolUse, f"{WORD} {resolve_binary('mytool')}")
    """)
    answer = shared.bash("ls")

    assert answer.context == f"found {tool}"
    assert "local" not in answer.told_user


def test_a_note_rides_on_the_next_event_and_a_notification_takes_a_grant(shared):
    desktop = shared.root / "desktop"
    for notifier in ("notify-send", "osascript"):
        shared.program(notifier, f'echo "$*" >> {desktop}')
    source = """
        @on(Event.PostToolUse, only_if=[Runs("make")])
        def built(evt):
            evt.ctx.leave_note(for_agent="It is built")
            evt.ctx.notify("Build", "It has ended")
        """
    shared.hooks(source)
    before = [shared.bash("make", "PostToolUse"), shared.bash("ls")]
    assert any("It is built" in answer.context for answer in before)
    assert not desktop.exists()

    shared.hooks(source, grant=["notify"])
    shared.bash("make", "PostToolUse")
    assert "It has ended" in desktop.read_text()
