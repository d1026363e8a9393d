import pytest
from pydantic import BaseModel

from captain_hook import Deque, DurableState, WorkflowState, resolve_binary, session_state, workflow_state
from captain_hook.host import state
from captain_hook.util import reqenv
from captain_hook.util.paths import resolve_project_dir


@session_state
class Count(BaseModel):
    n: int = 0


@workflow_state("review")
class Recent(WorkflowState):
    names: Deque[2]
    numbers: Deque[int, 1]


def test_a_slot_stores_forgets_and_ignores_corrupt_data(bench):
    store = bench.event().ctx.s
    assert (store[Count].get(), store[Count].get(Count(n=9)).n, store.load(Count).n) == (None, 9, 0)
    store[Count].set(Count(n=2))
    assert bench.event().ctx.state.load(Count).n == 2
    store[Count].delete()
    assert store[Count].get() is None
    bench.host.stored["session", "Count"] = b"{\xff"
    assert store.load(Count).n == 0


def test_mutate_saves_unless_its_body_raises_and_always_unlocks(bench):
    slot = bench.event().ctx.session[Count]
    with slot.mutate() as count:
        count.n = 1
    with pytest.raises(KeyError), slot.mutate() as count:
        count.n = 2
        raise KeyError

    assert isinstance(bench.host.requests[-1], state.UnlockState)
    assert slot.load().n == 1


def test_keys_are_seen_once_in_each_scope(bench):
    store = bench.event().ctx.s
    assert [store.once("a"), store.once("a"), store.once("a", scope="x")] == [True, False, True]
    assert store.unseen(["b", "a", "b", "c"]) == ["b", "c"]


def test_a_deque_stays_capped_across_a_save(bench):
    evt = bench.event()
    for name in "abc":
        with Recent.mutate(evt) as recent:
            recent.names.append(name)
            recent.numbers.extend([1, 2])

    assert (list(Recent.load(evt).names), list(Recent.load(evt).numbers)) == (["b", "c"], [2])
    Recent.reset(evt)
    assert not Recent.load(evt).names


def test_durable_state_is_stored_in_its_scope(bench):
    class Here(DurableState): ...

    class Everywhere(DurableState, scope="global"): ...

    for model in (Here, Everywhere, Recent):
        model().save(bench.event())
    assert list(bench.host.stored) == [("project", "Here"), ("global", "Everywhere"), ("session", "Recent")]
    with pytest.raises(TypeError, match="scope"):

        class Nowhere(DurableState, scope="team"): ...


CONF = """
    from captain_hook import HooksSettings

    class Team(HooksSettings):
        test_command: str = "pytest"
        planning_agents: list[str] = [*HooksSettings().planning_agents, "research"]
"""


def test_settings_follow_the_environment_and_are_reused_while_it_stands(bench, monkeypatch):
    pack = bench.load_files({"conf.py": CONF, "a.py": "from .conf import Team"})
    first = bench.event().ctx.c

    assert (first.test_command, first.planning_agents[0], first.planning_agents[-1]) == (
        "pytest",
        "Explore",
        "research",
    )
    assert "Monitor" in first.waiting_tools
    assert bench.event().ctx.conf is first
    monkeypatch.setenv("HOOKS_TEST_COMMAND", "mtest")
    monkeypatch.setenv("CAPTAIN_HOOK_STATE_DIR", "/state")
    monkeypatch.setenv("XDG_CACHE_HOME", "/cache")
    later = bench.event().ctx.settings
    assert (later.test_command, str(later.state_dir), str(later.log_dir)) == (
        "mtest",
        "/state",
        "/cache/captain-hook/logs",
    )
    assert "HOOKS_TEST_COMMAND" in pack.settings_variables


def test_a_prefix_moves_every_field(bench, monkeypatch):
    pack = bench.load_files({"conf.py": CONF + '        model_config = {"env_prefix": "MYAPP_"}'})
    monkeypatch.setenv("MYAPP_WAITING_TOOLS", '["Nap"]')
    monkeypatch.setenv("HOOKS_TEST_COMMAND", "mtest")

    assert (bench.event().ctx.c.waiting_tools, bench.event().ctx.c.test_command) == (["Nap"], "pytest")
    assert "MYAPP_WAITING_TOOLS" in pack.settings_variables
    assert "HOOKS_TEST_COMMAND" not in pack.settings_variables


def test_plain_variables_become_settings(bench, monkeypatch):
    assert bench.event().ctx.c is None
    bench.load_files({"conf.py": "import os\nlimit = 3\nnames = ['a']\nLOUD = 1"})
    monkeypatch.setenv("HOOKS_LIMIT", "4")
    settings = bench.event().ctx.c
    assert (settings.limit, settings.names, hasattr(settings, "LOUD")) == (4, ["a"], False)


def test_two_settings_classes_are_refused(bench):
    [failure] = bench.load_files({"conf.py": CONF + "    class Other(HooksSettings): ..."}).failures
    assert "Other, Team" in failure.message


def test_a_packs_own_settings_class_names_its_variables(bench):
    source = """
        from pydantic import AliasChoices, BaseModel, Field
        from pydantic_settings import BaseSettings

        class Inner(BaseModel):
            port: int = 1

        class Mine(BaseSettings, env_prefix="TIDY_", env_nested_delimiter="__"):
            db: Inner = Inner()
            level: int = Field(1, validation_alias=AliasChoices("LOUDNESS"))
    """
    variables = bench.load_files({"a.py": source}, kind="plugin").settings_variables
    assert [name for name in variables if not name.startswith("HOOKS_")] == [
        "LOUDNESS",
        "TIDY_DB",
        "TIDY_DB__PORT",
        "TIDY_LEVEL",
    ]


def test_a_program_is_sought_in_the_plugin_then_the_extra_folders_then_the_path(bench):
    extra, bundled = bench.write("extra/sh", ""), bench.write("plugin/bin/sh", "")
    bench.host.env = {"CLAUDE_PLUGIN_ROOT": str(bench.project / "plugin"), "CLAUDE_PROJECT_DIR": "/p"}

    assert resolve_binary("sh", extra_dirs=[extra.parent]).endswith("/bin/sh")
    for program in (extra, bundled):
        program.chmod(0o755)
        assert resolve_binary("sh", extra_dirs=[extra.parent]) == str(program)
    assert resolve_binary("capthook-no-such-program") is None
    assert (resolve_project_dir(), reqenv.getenv("UNSET", "x"), reqenv.seconds_left()) == ("/p", "x", 5)


def test_a_ration_runs_out_in_its_own_scope_only(bench):
    store = bench.event().ctx.s

    assert [store.at_most(2, scope="judge") for _ in range(3)] == [True, True, False]
    assert store.at_most(1, scope="other")
