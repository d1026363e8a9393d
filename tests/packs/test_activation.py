import threading
from types import SimpleNamespace

import pytest

from capthook.packs import activation
from capthook.packs.discovery import awake
from tests.packs.home import write
from tests.support.world import eventually


@pytest.mark.parametrize(
    ("files", "active"),
    [
        ({"go.mod": ""}, {"go"}),
        ({"a/b/c/go.work": "", "tools/pyproject.toml": ""}, {"go", "python"}),
        ({".gitignore": ".venv/\n", ".venv/lib/go.mod": ""}, set()),
        ({".gitignore": "\ufeffvendor\r\n", "a/vendor/go.mod": ""}, set()),
        ({".gitignore": "pyproject.toml", "pyproject.toml": ""}, set()),
        ({"a/.gitignore": "/data", "a/data/go.mod": "", "a/b/data/pyproject.toml": ""}, {"python"}),
        ({".gitignore": "gen/", "a/.gitignore": "!gen/", "a/gen/go.mod": ""}, {"go"}),
        ({".gitignore": "!\n[z-a]\n\\\nout", "out/go.mod": ""}, set()),
        ({".gitignore": "*a" * 30 + "b", "a" * 200 + "/go.mod": ""}, {"go"}),
        ({".git/info/exclude": "mine", "mine/go.mod": ""}, set()),
        ({".git/x/go.mod": "", ".jj/pyproject.toml": "", "go.mod/readme": ""}, set()),
    ],
)
def test_a_language_pack_is_active_where_git_would_see_its_manifest(home, files, active):
    for name, content in files.items():
        write(home.project / name, content)

    found = {pack.id.removeprefix("builtin:") for pack in home.discovery.scan(home.project).packs}

    assert found == {"general", "graphite", *active}


def test_in_a_small_project_a_manifest_counts_on_the_next_event(home):
    home.discovery = home.new_discovery(resident=True)
    write(home.project / "api/main.go")
    assert "builtin:go" not in home.ids()
    write(home.project / "api/go.mod")
    assert "builtin:go" in home.ids()
    write(home.project / ".gitignore", "api")
    assert "builtin:go" not in home.ids()


def test_a_large_project_is_walked_behind_the_guards(home, monkeypatch):
    for number in range(activation.QUICK_FOLDERS + 1):
        (home.project / f"part{number}").mkdir()
    deep = write(home.project / "part1/deep/go.mod")
    write(home.project / "pyproject.toml")
    may_walk, real_walk = threading.Event(), activation.walk

    def held_walk(project, names, *limits, **options):
        assert limits or may_walk.wait(60)
        return real_walk(project, names, *limits, **options)

    monkeypatch.setattr(activation, "walk", held_walk)
    monkeypatch.setattr(activation, "REST_SECONDS", 0)
    home.discovery = home.new_discovery(resident=True)

    assert home.ids() == ["builtin:general", "builtin:graphite", "builtin:python"]
    may_walk.set()
    eventually(lambda: "builtin:go" in home.ids())
    assert "builtin:go" in [pack.id for pack in home.new_discovery().scan(home.project).packs]
    deep.unlink()
    eventually(lambda: "builtin:go" not in home.ids())


def test_a_walk_waits_only_beside_calls_and_still_gets_its_turns(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(activation, "time", clock)
    traffic = activation.Traffic()

    def waits(*, called):
        if called:
            traffic.note_call()
        before = clock.now
        traffic.give_way()
        return clock.now > before

    assert [waits(called=False), waits(called=True), waits(called=True)] == [False, True, False]
    clock.sleep(2 * activation.TURN_SECONDS)
    assert waits(called=True)
    clock.sleep(2 * activation.TURN_SECONDS)
    assert not waits(called=False)


def test_graphite_is_listed_everywhere_and_wakes_only_with_its_marker(home):
    worktree, elsewhere = home.base / "worktree", home.base / "elsewhere"
    home.git("init")
    home.git("commit", "--allow-empty", "-m", "start")
    home.git("worktree", "add", str(worktree))

    def woken(project, cwd):
        return "builtin:graphite" in [pack.id for pack in awake(home.active(project), project, cwd)]

    assert "builtin:graphite" in home.ids(worktree)
    assert not woken(worktree, worktree)
    write(home.project / ".git/.graphite_repo_config")
    assert woken(worktree, worktree)
    assert not woken(elsewhere, elsewhere)
    assert woken(elsewhere, worktree / "src")
