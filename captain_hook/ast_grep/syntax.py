"""Structural search and replace on ast-grep, which is imported at first use."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from captain_hook.langs import LANG_GLOBS
from captain_hook.util.text import encodable

if TYPE_CHECKING:
    from ast_grep_py import SgNode

SOURCE_LIMIT = 2_000_000
# tree-sitter's cost is quadratic in the length of a bash pipeline, and of a run of Python comments.
PIPE_LIMIT = 4000
COMMENT_WORK_LIMIT = 200_000_000
_COMMENT_RUN = re.compile(r"(?:#.*\s*)++")
# ast-grep knows each of our keys and these longer names. Any other makes it panic, past `except Exception`.
_LONG_NAMES = {
    "csharp": "cs",
    "elixir": "ex",
    "golang": "go",
    "haskell": "hs",
    "javascript": "js",
    "jsx": "js",
    "kt": "kotlin",
    "markdown": "md",
    "python": "py",
    "ruby": "rb",
    "rust": "rs",
    "sh": "bash",
    "typescript": "ts",
    "yml": "yaml",
}
_LANG_BY_SUFFIX = {glob[1:]: lang for lang, globs in LANG_GLOBS.items() for glob in globs}
_METAVARIABLE = re.compile(r"\$(\$\$)?([A-Z_][A-Z0-9_]*)")


class PatternError(ValueError):
    """The pattern is not one piece of code in the language."""


@dataclass(frozen=True)
class SyntaxNode:
    """A node that a search found. `line` counts from 1; `start` and `end` index the source."""

    kind: str
    text: str
    line: int
    start: int
    end: int


Match = SyntaxNode


def lang_for_path(path: str | os.PathLike[str]) -> str | None:
    """The language key of a file name, such as "py" or "go"; None if there is no parser for it."""
    return _LANG_BY_SUFFIX.get(os.path.splitext(path)[1].lower())


def check_language(lang: str) -> str:
    """The key for `lang`, which may be a longer name. Raises `ValueError` if there is no parser for it."""
    key = _LONG_NAMES.get(lang.lower(), lang.lower())
    if key not in LANG_GLOBS:
        raise ValueError(f"there is no parser for the language {lang!r}: use one of {', '.join(LANG_GLOBS)}")
    return key


def has_metavariable(pattern: str) -> bool:
    """Whether `pattern` holds a `$NAME` or a `$$$`, which a regular expression has no use for."""
    return "$$$" in pattern or re.search(r"(?<!\\)\$[A-Z_]", pattern) is not None


def find_all(source: str, lang: str, pattern: str) -> list[SyntaxNode]:
    """Every match of `pattern`, outer ones before those within them."""
    return [_describe(node) for node in _search(source, lang, pattern)]


def matches(source: str, lang: str, pattern: str) -> bool:
    """Whether any code in `source` has the shape of `pattern`."""
    return bool(_search(source, lang, pattern))


def find_kinds(source: str, lang: str, kinds: Collection[str]) -> Iterator[SyntaxNode]:
    """The outermost nodes of these tree-sitter kinds, in source order."""
    pending = [parse_tree(source, lang)]
    while pending:
        node = pending.pop()
        if node.kind() in kinds:
            yield _describe(node)
        else:
            pending += reversed(node.named_children())


def rewrite(source: str, lang: str, pattern: str, replacement: str) -> str:
    """Replace each outermost match. A `$NAME` that the pattern did not bind stays as written."""
    bound = {found[2] for found in _METAVARIABLE.finditer(pattern)}
    pieces, done = [], 0
    for node in _search(source, lang, pattern):
        start = node.range().start.index
        if start >= done:
            pieces += [source[done:start], _fill(replacement, bound, node, source)]
            done = _matched_end(node, pattern) if check_language(lang) == "bash" else node.range().end.index
    return "".join([*pieces, source[done:]])


def parse_tree(source: str, lang: str) -> SgNode:
    """The root of ast-grep's own tree. Raises `ValueError` for code that would cost too much to parse."""
    from ast_grep_py import SgRoot

    if len(source) > SOURCE_LIMIT:
        raise ValueError(f"code of more than {SOURCE_LIMIT:,} characters is not parsed")
    lang = check_language(lang)
    if lang == "bash" and source.count("|") > PIPE_LIMIT:
        raise ValueError(f"shell code with more than {PIPE_LIMIT:,} pipes is not parsed")
    runs = _COMMENT_RUN.findall(source) if lang == "py" else ()
    if sum(len(run) * run.count("\n") for run in runs) > COMMENT_WORK_LIMIT:
        raise ValueError("Python with thousands of comment lines in a row is not parsed")
    # The length stays the same, so indexes still hold.
    return SgRoot(encodable(source), lang).root()


def _search(source: str, lang: str, pattern: str) -> list[SgNode]:
    root = parse_tree(source, lang)
    try:
        return root.find_all(pattern=pattern)
    except RuntimeError as error:
        raise PatternError(f"{pattern!r} is not a valid {lang} pattern: write one piece of code") from error


def _describe(node: SgNode) -> SyntaxNode:
    span = node.range()
    return SyntaxNode(node.kind(), node.text(), span.start.line + 1, span.start.index, span.end.index)


def _captured(node: SgNode, name: str) -> list[SgNode]:
    single = node.get_match(name)
    return [single] if single else node.get_multiple_matches(name)


def _fill(template: str, bound: set[str], node: SgNode, source: str) -> str:
    def value(found: re.Match[str]) -> str:
        if found[2] not in bound:
            return found[0]
        parts = _captured(node, found[2])
        return source[parts[0].range().start.index : parts[-1].range().end.index] if parts else ""

    return _METAVARIABLE.sub(value, template)


def _matched_end(command: SgNode, pattern: str) -> int:
    """`cat $F` also matches `cat a b`. The arguments that the pattern never reached must survive."""
    wanted = parse_tree(pattern, "bash").named_children()[0]
    if "$$$" in pattern or not command.kind() == wanted.kind() == "command":
        return command.range().end.index
    return command.children()[: len(wanted.children())][-1].range().end.index
