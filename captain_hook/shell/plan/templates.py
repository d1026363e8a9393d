"""Commands that a program builds out of its input, as in `ls | sed 's/^/rm /' | sh`."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterator
from itertools import pairwise, product
from typing import TYPE_CHECKING

from captain_hook.shell.escapes import decode_escapes
from captain_hook.shell.options import Options
from captain_hook.shell.plan.runs import Run
from captain_hook.shell.plan.values import HOLE, Hole, Kind

if TYPE_CHECKING:
    from captain_hook.shell.plan.evaluator import Evaluator

_FILTERS = ("sort", "uniq", "head", "tail", "tac", "grep")
_STRING = r'"(?:[^"\\]|\\.)*+"?'
# Strings are matched by themselves too, so that a statement which is only quoted in one is stepped over.
_AWK_STATEMENT = re.compile(
    rf"""{_STRING} | \b(?P<verb>printf?|system)\b (?P<text>(?:{_STRING}|[^";}}|>\n])*+)
    (?:\|\s*+(?P<reader>{_STRING}))?""",
    re.VERBOSE,
)
_AWK_TERM = re.compile(rf'{_STRING}|,|[^\s",()]+')
_SUBSTITUTION = re.compile(r"(?:^|[;\n])\s*+s([/|#@,:])((?:\\.|(?!\1).)*+)\1((?:\\.|(?!\1).)*+)\1")
_WHOLE_LINE = re.compile(r"\^?(?:\\?\()?\.[*+](?:\\?\))?\$?")
_DIRECTIVE = re.compile(r"%(?:\([^()]*+\)|[-+ #0-9.]*+[A-Za-z]{1,2}?)")


def printed_commands(evaluator: Evaluator, maker: Run) -> list[str]:
    """The shell text that a program may print, with a hole for each part that its input supplies."""
    while maker.name in _FILTERS and maker.upstream:
        maker = maker.upstream
    read = _MAKERS.get(maker.name or "")
    evaluator.spend(sum(map(len, maker.words)) // 16)
    return [text for text in (read(evaluator, maker) if read else ()) if not HOLE.match(text.lstrip())]


def run_by_awk(evaluator: Evaluator, run: Run, code: str) -> Iterator[str]:
    """What awk gives to `system`, or pipes into a command."""
    for match, line in product(_AWK_STATEMENT.finditer(code), _lines(evaluator, run)):
        evaluator.spend()
        if match["verb"] == "system":
            yield _awk_text(evaluator, match, line)
        elif match["reader"]:
            yield f"echo {shlex.quote(_awk_text(evaluator, match, line))} | {_unquoted(match['reader'])}"


def _awk(evaluator: Evaluator, run: Run) -> Iterator[str]:
    code = "".join(Options(run.args, "F= v= f=").words[:1])
    for match in _AWK_STATEMENT.finditer(code):
        if match["verb"] in ("print", "printf") and not match["reader"]:
            yield from (_awk_text(evaluator, match, line) for line in _lines(evaluator, run))


def _awk_text(evaluator: Evaluator, statement: re.Match[str], line: str) -> str:
    def value(term: str) -> str:
        return _unquoted(term) if term[0] == '"' else {",": " ", "$0": line}.get(term) or evaluator.unknown()

    terms = _AWK_TERM.findall(statement["text"]) or ["$0"]
    evaluator.spend(len(terms) * (1 + len(line) // 64))
    if statement["verb"] == "printf" or terms[0] == "sprintf":
        return _filled(evaluator, value(next((term for term in terms if term[0] == '"'), terms[0])))
    return "".join(map(value, terms))


def _sed(evaluator: Evaluator, run: Run) -> Iterator[str]:
    options = Options(run.args, "expression|e=")
    substitutions = _SUBSTITUTION.findall("\n".join(options.texts("expression") or options.words[:1]))
    for text in _lines(evaluator, run):
        for mark, old, new in substitutions:
            evaluator.spend(1 + len(text) * (1 + len(new)) // 256)
            text = _substituted(evaluator, text, old, new.replace(f"\\{mark}", mark))
        yield text


def _substituted(evaluator: Evaluator, text: str, old: str, new: str) -> str:
    if old in ("^", "$"):
        return new + text if old == "^" else text + new
    whole = _WHOLE_LINE.fullmatch(old)
    new = re.sub(r"(?<!\\)&|\\[0-9]", lambda _: text if whole else evaluator.unknown(), new)
    return new if whole else new + evaluator.unknown()


def _find(evaluator: Evaluator, run: Run) -> Iterator[str]:
    found = evaluator.hole(Hole(Kind.FED, "%p", run))
    for option, text in pairwise(run.words):
        if option == "-printf":
            yield _filled(evaluator, decode_escapes(text).replace("%p", found))


def _git(evaluator: Evaluator, run: Run) -> Iterator[str]:
    for text in Options(run.args, "format|pretty=").texts("format"):
        yield _filled(evaluator, re.sub("^t?format:", "", text))


def _jq(evaluator: Evaluator, run: Run) -> Iterator[str]:
    for match in re.finditer(rf"({_STRING})(\s*+\+)?", " ".join(run.words)):
        if match[2] or "\\(" in match[1]:
            text = re.sub(r"\\\([^()]*+\)", lambda _: evaluator.unknown(), match[1])
            yield _unquoted(text) + (evaluator.unknown() if match[2] else "")


def _lines(evaluator: Evaluator, run: Run) -> list[str]:
    if run.stdin and run.stdin.text is not None:
        return run.stdin.text.splitlines() or [""]
    return [evaluator.hole(Hole(Kind.FED, "…", run.upstream)) if run.upstream else evaluator.unknown()]


def _filled(evaluator: Evaluator, template: str) -> str:
    return _DIRECTIVE.sub(lambda match: evaluator.unknown(match.group()), template)


def _unquoted(string: str) -> str:
    return decode_escapes(string[1:].removesuffix('"'))


_MAKERS: dict[str, Callable[[Evaluator, Run], Iterator[str]]] = {
    **dict.fromkeys(("awk", "gawk", "mawk"), _awk),
    **dict.fromkeys(("sed", "gsed"), _sed),
    **dict.fromkeys(("find", "gfind"), _find),
    "git": _git,
    "jq": _jq,
}
