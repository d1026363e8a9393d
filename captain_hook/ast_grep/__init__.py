"""Match and rewrite code by its shape, and measure its comments."""

from captain_hook.ast_grep.comments import COMMENT_TYPES, CommentBlock, comment_blocks, touched_comment_blocks
from captain_hook.ast_grep.syntax import (
    Match,
    PatternError,
    SyntaxNode,
    check_language,
    find_all,
    find_kinds,
    has_metavariable,
    lang_for_path,
    matches,
    rewrite,
)

__all__ = [
    "COMMENT_TYPES",
    "CommentBlock",
    "Match",
    "PatternError",
    "SyntaxNode",
    "check_language",
    "comment_blocks",
    "find_all",
    "find_kinds",
    "has_metavariable",
    "lang_for_path",
    "matches",
    "rewrite",
    "touched_comment_blocks",
]
