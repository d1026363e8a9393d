"""Hook files written for Python 3.13 mean the same on every Python that capthook runs on."""

import ast
import sys

import pytest

from captain_hook.loading.new_syntax import NESTING_LIMIT, SOURCE_LIMIT, parse_hook_source

TYPES = """
from __future__ import annotations
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol, get_args, override
from pydantic import BaseModel, ValidationError
from captain_hook import *
if TYPE_CHECKING:
    from nowhere import Late

type Level = Literal["low", "high"]
type Pair[T] = tuple[T, T]
type Tree = list[Tree] | Late

class Verdict(BaseModel):
    level: Level
    pair: Pair[int]

@dataclass(frozen=True)
class Box[T: (int, str), *Rest]:
    item: T

class Maker[**P, R](Protocol):
    async def make[S](self, *args: P.args) -> R | S: ...

class Counted[T](BaseModel):
    item: T

def first[
    T = str,  # With a default.
](items: list[T]) -> T:
    return items[0]

def fits(model, **fields):
    try:
        return bool(model(**fields))
    except ValidationError:
        return False

assert get_args(Level.__value__) == ("low", "high") and Box[int, str](first([1])).item == 1
assert fits(Verdict, level="low", pair=(1, 2)) and not fits(Verdict, level="odd", pair=(1, 2))
assert fits(Counted[int], item=1) and not fits(Counted[int], item="a")
hook(Event.Stop, "m", only_if=[UserSaid("go")], tests={Input(transcript=[T.user("go")]): Warn()})
"""


def test_aliases_and_type_parameters_work_and_leave_the_transcript_builder_alone(bench):
    assert bench.load_files({"a.py": TYPES}).failures == []
    [case] = bench.cases()
    assert (case.status, case.line) == ("passed", TYPES.count("\n"))


@pytest.mark.parametrize(
    ("literal", "value"),
    [
        ('f"é{d["k"]!r:>{w}}{{"', "é  'v'{"),
        ('f"{"\\n".join(d["k"] * 2)}" "{"', "v\nv{"),
        ('f"<{f"{d["k"]}{w:{"0"}2}"}>"', "<v05>"),
        ('f"{d["k"] = } {w=}"', "d[\"k\"] = 'v' w=5"),
        ('f"a{\n  w + 1  # one more\n:02}b"', "a06b"),
        ('rf"\\d{d["k"]}"', "\\dv"),
        ('f"{", ".join(f"{n}:{d[n]}" for n in d)}"', "k:v"),
    ],
)
def test_an_f_string_may_hold_any_expression(bench, literal, value):
    source = f'from captain_hook import *\nd, w = {{"k": "v"}}, 5\nhook(Event.Stop, {literal})\n1 / 0'
    [failure] = bench.load_files({"a.py": source, "b.py": source.removesuffix("1 / 0")}).failures

    assert (failure.line, failure.message[:4]) == (source.count("\n") + 1, "Zero")
    assert bench.results(bench.event("Stop"))[0].message == value.strip()


@pytest.mark.parametrize("mistake", ["def (", 'f"{"a" +}"', "type = = 1", "return 1"])
def test_a_real_mistake_is_still_named_by_its_line(bench, mistake):
    [failure] = bench.load_files({"a.py": f"import captain_hook\ntype A = int\n{mistake}\n"}).failures
    assert (failure.line, failure.message[:11]) == (3, "SyntaxError")


def test_the_audit_sees_the_code_that_will_run():
    assert "os.system('x')" in ast.unparse(parse_hook_source(b'type A = int\nf"{os.system("x")}"'))


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="this Python reads the syntax itself")
def test_size_and_nesting_are_limited():
    def nested(depth):
        return b'f"{' * depth + b'"a"' + b'}"' * depth

    padding = b"#" * (SOURCE_LIMIT - 100) + b"\n"
    assert parse_hook_source(padding + nested(NESTING_LIMIT)).body
    for source in (padding * 2 + nested(1), nested(NESTING_LIMIT + 1), b"#\n" * 50_000 + nested(1)):
        with pytest.raises(SyntaxError):
            parse_hook_source(source)
