"""Group comments into blocks, and hold each to its budget."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from captain_hook.ast_grep.syntax import SyntaxNode, check_language, find_kinds

COMMENT_TYPES = frozenset(
    {"comment", "line_comment", "block_comment", "multiline_comment", "documentation_comment", "haddock"}
)
# Each is (lines, characters).
COMMENT_BUDGET = (3, 200)
DOC_SUMMARY_BUDGET = (6, 400)

_DOC_MARKER = re.compile(r"///(?!/)|//!|/\*\*(?![*/])|/\*!|---(?!-)|(--|\{-) ?[|^]")
_GO_DECLARATION = re.compile(r"\r?\n(package|func|type|const|var)\b")
_SCRIPT_METADATA = re.compile(r"^# /// [\w-]+\r?\n(?:#(?! /// )(?: .*|\r)?\n)*?# ///\r?$", re.MULTILINE)
_MARKER_CHARACTERS = "/*!#-{}| \t"


@dataclass(frozen=True)
class CommentBlock:
    """A run of comments that starts on `line`. `previous` is the block that an edit made it from."""

    line: int
    text: str
    doc: bool = False
    previous: CommentBlock | None = None

    @property
    def lines(self) -> int:
        return self.text.count("\n") + 1

    @property
    def chars(self) -> int:
        return len(self.text) - self.text.count("\n")

    @property
    def too_long(self) -> bool:
        """Over 3 lines or 200 characters. A doc comment's first paragraph has 6 and 400 to itself."""
        lines = self.text.split("\n")
        if not self.doc:
            return _over(lines, COMMENT_BUDGET)
        worded = [line for line in lines if _has_words(line)]
        opening = lines.index(worded[0]) if worded else 0
        summary = list(takewhile(_has_words, lines[opening:]))
        return _over(summary, DOC_SUMMARY_BUDGET) or _over(worded[len(summary) :], COMMENT_BUDGET)


def comment_blocks(source: str, lang: str) -> list[CommentBlock]:
    """All blocks. Blank lines do not end one; code does. A shebang and PEP 723 metadata are no comments."""
    blocks = []
    for run in _runs(source, lang):
        lines = (line.strip() for comment in run for line in comment.text.split("\n"))
        text = "\n".join(line for line in lines if line)
        blocks.append(CommentBlock(run[0].line, text, _is_doc(run, source, lang)))
    return blocks


def touched_comment_blocks(old: str, new: str, lang: str) -> list[CommentBlock]:
    """The blocks of `new` that were added or changed. One that only moved or was indented is neither."""
    before = comment_blocks(old, lang)
    unmatched = Counter(block.text for block in before)
    touched = []
    for block in comment_blocks(new, lang):
        if unmatched[block.text]:
            unmatched[block.text] -= 1
        else:
            touched.append(block)
    gone = [block for block in before if unmatched[block.text]]
    origins = {line: block for block in gone for line in block.text.split("\n") if _has_words(line)}
    by_line = {block.line: block for block in gone}
    return [replace(block, previous=_origin(block, origins) or by_line.get(block.line)) for block in touched]


def _origin(block: CommentBlock, origins: dict[str, CommentBlock]) -> CommentBlock | None:
    return next((origins[line] for line in block.text.split("\n") if line in origins), None)


def _over(lines: Sequence[str], budget: tuple[int, int]) -> bool:
    return len(lines) > budget[0] or sum(map(len, lines)) > budget[1]


def _has_words(line: str) -> bool:
    return bool(line.strip(_MARKER_CHARACTERS))


def _comments(source: str, lang: str) -> Iterator[SyntaxNode]:
    exempt_until = 0
    for comment in find_kinds(source, lang, COMMENT_TYPES):
        if metadata := _SCRIPT_METADATA.match(source, comment.start):
            exempt_until = metadata.end()
        is_shebang = comment.line == 1 and comment.text.startswith("#!")
        if comment.start >= exempt_until and not is_shebang:
            yield comment


def _runs(source: str, lang: str) -> list[list[SyntaxNode]]:
    runs: list[list[SyntaxNode]] = []
    done, open_run = 0, False
    for comment in _comments(source, lang):
        gap = source[done : comment.start]
        if open_run and not gap.strip() and _marked_doc(comment) == _marked_doc(runs[-1][-1]):
            runs[-1].append(comment)
        else:
            runs.append([comment])
        # A remark at the end of a line of code stands alone, and so does a closed doc comment.
        trails_code = bool(gap.rpartition("\n")[2].strip("\ufeff \t"))
        open_run = not trails_code and not comment.text.startswith("/**")
        done = comment.end
    return runs


def _marked_doc(comment: SyntaxNode) -> bool:
    return _DOC_MARKER.match(comment.text) is not None


def _is_doc(run: list[SyntaxNode], source: str, lang: str) -> bool:
    if check_language(lang) == "go":
        return _GO_DECLARATION.match(source, run[-1].end) is not None
    return _marked_doc(run[0])
