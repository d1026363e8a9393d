import codecs

import pytest

from captain_hook import runtime
from captain_hook.catalog import PackSource


def rule(message):
    return f"from captain_hook import Event, hook\nhook(Event.Stop, {message!r})\n"


def loaded(pack):
    return [each.info.summary for each in pack.rules]


def test_local_files_load_by_name_subpackages_included(bench):
    names = ["b.py", "a.py", "a b.v2-x.py", "sub/c.py", "sub/__init__.py", "conf.py"]
    pack = bench.load_files({name: rule(name) for name in names})
    assert loaded(pack) == ["conf.py", "a.py", "a b.v2-x.py", "b.py", "sub/__init__.py", "sub/c.py"]


def test_a_pack_loads_only_its_top_level_and_no_conf(bench):
    pack = bench.load_files(
        {
            "a.py": "from .sub import used\nfrom . import _util\nassert not __name__.startswith('hooks')",
            "conf.py": rule("conf"),
            "_util.py": rule("util"),
            "sub/used.py": rule("used"),
            "sub/unused.py": rule("unused"),
        },
        kind="plugin",
    )
    assert (loaded(pack), pack.failures, pack.settings) == (["used", "util"], [], None)
    assert pack.rules[0].info.file == "hooks/sub/used.py"


def test_helpers_tests_and_other_tools_scripts_are_not_run(bench):
    skipped = ["_a.py", "test_a.py", "conftest.py", "tests/a.py", "_private/a.py", ".venv/a.py"]
    files = {name: rule(name) for name in skipped} | {
        "off.py": "__capt_hook_skip__ = True\n" + rule("off"),
        "script.py": "raise SystemExit(2)",
        "relative.py": "from ._helper import *",
        "_helper.py": rule("helper"),
    }
    pack = bench.load_files(files)
    assert (loaded(pack), pack.failures) == (["helper"], [])


def test_a_file_runs_once_even_when_a_sibling_imports_it_first(bench):
    pack = bench.load_files({"a.py": "from hooks import z\nfrom . import z\n" + rule("a"), "z.py": rule("z")})
    assert loaded(pack) == ["z", "a"]


def test_the_project_is_importable_and_file_is_real(bench):
    bench.write("capthook_demo_module.py", "NAME = 'demo'")
    source = f"import captain_hook, capthook_demo_module\nassert __file__ == {str(bench.hooks / 'a.py')!r}"
    assert bench.load_files({"a.py": source}).failures == []


@pytest.mark.parametrize(
    ("ending", "cause", "kept"),
    [
        ("1 / 0", "ZeroDivisionError", ["sibling", "b"]),
        ("raise SystemExit(0)", "tried to exit", ["sibling", "b"]),
        ("from . import missing", "ImportError", ["sibling", "b"]),
        ("from captain_hook import Blok", "did you mean Block?", ["sibling", "b"]),
        ("import captain_hook as c; c.Content('a(')", "the regex 'a(' is not valid", ["sibling", "b"]),
        ("def (", "SyntaxError", ["b", "sibling"]),
    ],
)
def test_a_broken_file_leaves_no_rule_and_spares_the_others(bench, ending, cause, kept):
    pack = bench.load_files(
        {"a.py": f"from . import c\n{rule('half')}{ending}\n", "b.py": rule("b"), "c.py": rule("sibling")}
    )
    [failure] = pack.failures

    assert (failure.file, failure.line, loaded(pack)) == (".claude/hooks/a.py", 4, kept)
    assert cause in failure.message


def test_a_broken_helper_is_named_with_each_file_that_it_stops(bench):
    pack = bench.load_files({"a.py": "from . import _h", "b.py": "from . import _h", "_h.py": "\n1 / 0"})
    assert [(failure.file, failure.line) for failure in pack.failures] == [(".claude/hooks/_h.py", 2)] * 2
    assert "b.py did not load" in pack.failures[1].message


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    ],
)
def test_a_file_loads_however_it_was_saved(bench, encode):
    files = {"a.py": rule("café"), "b.py": "type A = int\n" + rule("née"), "conf.py": 'word = "thé"\n'}
    files["c.py"] = "__capt_hook_skip__ = True\n" + rule("skipped")
    pack = bench.load_files({name: encode(text) for name, text in files.items()})

    assert (loaded(pack), pack.failures, bench.event().ctx.c.word) == (["café", "née"], [], "thé")


def test_only_the_bytes_handed_over_are_run(bench):
    for name in ("a.py", "_late.py", "extra.py"):
        bench.write(bench.hooks / name, rule("from the disk"))
    files = {"a.py": rule("hashed").encode(), "b.py": b"from ._late import *"}
    pack = runtime.load_pack(PackSource("p", "plugin", str(bench.hooks), str(bench.project), files))

    assert loaded(pack) == ["hashed"]
    assert "ModuleNotFoundError" in pack.failures[0].message
    assert not list(bench.hooks.rglob("*.pyc"))


def test_loguru_reaches_the_log(bench):
    bench.load(
        'from loguru import logger\non(Event.PreToolUse)(lambda evt: logger.bind(n=1).warning("hi {}", 2))'
    )
    bench.bash("ls")
    assert bench.host.log == [("WARNING", "hi 2 n=1")]


def test_a_pack_reads_its_data_files_through_importlib(bench):
    source = "from importlib.resources import files\n" + rule("x").replace(
        "'x'", "files(__package__).joinpath('note.txt').read_text()"
    )
    assert loaded(bench.load_files({"a.py": source, "note.txt": "from a file"}, "plugin")) == ["from a file"]
