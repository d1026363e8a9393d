"""Read hook files that were written for Python 3.13 on an older one.

Published packs use `type` statements, type parameters, and f-strings that reuse their own quotes. Such
syntax is found with tree-sitter and blanked, so that `ast` can parse the rest. Its meaning is then put back
into the tree. Lines keep their numbers.
"""

from __future__ import annotations

import ast
import re
import typing
import warnings
from collections.abc import Callable
from importlib.util import decode_source
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import typing_extensions

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# A larger file with a syntax error just keeps that error.
SOURCE_LIMIT = 256 * 1024
NESTING_LIMIT = 8
_NEW_IN_TYPING = ("override", "TypeIs", "ReadOnly")
_PARAMETER_KINDS: dict[str, Any] = {"": typing.TypeVar, "*": typing.TypeVarTuple, "**": typing.ParamSpec}
_FORBIDDEN_IN_FIELD = re.compile(r"""['"\\#\n]""")


def complete_typing() -> None:
    """Let `from typing import override` and its like work."""
    for name in _NEW_IN_TYPING:
        vars(typing).setdefault(name, getattr(typing_extensions, name))


def parse_hook_source(source: bytes) -> ast.Module:
    """A hook file's tree, to be inspected. Raises `SyntaxError` for anything that would not load."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse_hook_file(source)[0]
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "it is nested too deeply") from error


def parse_hook_file(source: bytes, path: str = "<unknown>") -> tuple[ast.Module, dict[str, Any]]:
    """The file's tree, and the globals that it must be run with. Raises `SyntaxError`."""
    try:
        return ast.parse(source, path), {}
    except SyntaxError as error:
        if len(source) > SOURCE_LIMIT:
            raise
        try:
            text = decode_source(source)
        except (SyntaxError, UnicodeError):
            raise error from None
    translation = _Translation(path)
    return translation.parse(text), translation.names


class _Translation(ast.NodeTransformer):
    def __init__(self, path: str, depth: int = 0) -> None:
        self.names: dict[str, Any] = {"_Generic_": typing.Generic, "_type_alias_": _type_alias}
        self._path, self._depth = path, depth
        self._in_raw_string = False
        self._edits: list[tuple[int, int, str]] = []
        # The text and tree of each f-string expression, by the name that stands in for it.
        self._fields: dict[str, tuple[str, ast.expr]] = {}
        # The type parameters of each generic or alias, by its line and name. Each maps to a global.
        self._declared: dict[tuple[int, str], dict[str, str]] = {}
        self._in_scope: dict[str, str] = {}

    def parse(self, text: str) -> ast.Module:
        from captain_hook.ast_grep.syntax import parse_tree

        try:
            pending = [parse_tree(text, "py")]
        except ValueError:
            # Too costly to translate, so it keeps its own error.
            pending = []
        while pending:
            pending += self._blank(pending.pop())
        pieces, done = [], 0
        for start, end, replacement in sorted(self._edits):
            pieces += [text[done:start], replacement]
            done = end
        tree: ast.Module = self.visit(ast.parse("".join([*pieces, text[done:]]), self._path))
        return ast.fix_missing_locations(tree)

    def _blank(self, node: SgNode) -> list[SgNode]:
        """Note the edits that one node needs, and return the children that are still to be looked at."""
        children = node.named_children()
        match node.kind():
            case "string" if children:
                self._in_raw_string = "r" in children[0].text().lower()
            case "interpolation" | "format_expression" if children:
                self._blank_field(node, children[0])
                return children[1:]
            case "type_alias_statement" if name := children[0].find(kind="identifier"):
                self._declare(node, name, children[0].find(kind="type_parameter"))
                self._replace(node, children[0], name.text())
                return children[1:]
            case "function_definition" | "class_definition" if parameters := node.field("type_parameters"):
                self._declare(node, children[0], parameters)
                self._replace(parameters, parameters, "")
        return children

    def _replace(self, first: SgNode, last: SgNode, text: str) -> None:
        start, end = first.range().start, last.range().end
        self._edits.append((start.index, end.index, text + "\\\n" * (end.line - start.line)))

    def _blank_field(self, field: SgNode, expression: SgNode) -> None:
        if not _FORBIDDEN_IN_FIELD.search(field.text()):
            return
        name = f"_field_{len(self._fields)}_"
        self._fields[name] = expression.text(), self._parse_field(expression)
        start, end = expression.range().start.index, expression.range().end.index
        self._edits.append((start, end, name))
        if "\n" in field.text():
            self._join_lines(field)

    def _parse_field(self, expression: SgNode) -> ast.expr:
        lines_before = expression.range().start.line
        try:
            if self._depth >= NESTING_LIMIT:
                raise SyntaxError("too many nested f-strings", (self._path, 1, None, None))
            statement: Any = _Translation(self._path, self._depth + 1).parse(f"({expression.text()})").body[0]
        except SyntaxError as error:
            raise SyntaxError(
                error.msg, (self._path, lines_before + (error.lineno or 1), None, None)
            ) from None
        tree: ast.expr = ast.increment_lineno(statement.value, lines_before)
        return tree

    def _join_lines(self, field: SgNode) -> None:
        """Drop the line breaks and comments inside the braces, and make up for the lines after them."""
        parts = [part for part in field.children() if part.kind() != "comment"]
        for before, after in pairwise(parts):
            self._edits.append((before.range().end.index, after.range().start.index, ""))
        if not self._in_raw_string:
            span = field.range()
            self._edits.append((span.end.index, span.end.index, "\\\n" * (span.end.line - span.start.line)))

    def _declare(self, owner: SgNode, name: SgNode, parameters: SgNode | None) -> None:
        scope = self._declared[owner.range().start.line + 1, name.text()] = {}
        for parameter in parameters.named_children() if parameters else ():
            if parameter.kind() == "type" and (found := re.match(r"(\*{0,2})\s*(\w+)", parameter.text())):
                # Renamed, because `T` is also the builder of test transcripts.
                scope[found[2]] = renamed = f"_{found[2]}_{len(self.names)}_"
                self.names[renamed] = _PARAMETER_KINDS[found[1]](found[2])

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self._fields:
            expression: ast.AST = self.visit(self._fields[node.id][1])
            return expression
        node.id = self._in_scope.get(node.id, node.id)
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        # `{value=}` repeats the text of its expression.
        for part in node.values:
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                part.value = re.sub(r"_field_\d+_(?=\s*=\s*$)", self._field_text, part.value)
        return self.generic_visit(node)

    def _field_text(self, found: re.Match[str]) -> str:
        return self._fields[found[0]][0] if found[0] in self._fields else found[0]

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        return self._scoped(node, self._declared.get((node.lineno, node.name), {}))

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        scope = self._declared.get((node.lineno, node.name), {})
        if scope:
            stars = (
                "*" * isinstance(self.names[name], typing.TypeVarTuple) + name for name in scope.values()
            )
            node.bases.append(_expression(f"_Generic_[{', '.join(stars)}]", node))
        return self._scoped(node, scope)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        name = getattr(node.targets[0], "id", "")
        scope = self._declared.get((node.lineno, name))
        if scope is not None:
            call: Any = _expression(f"_type_alias_({name!r}, lambda: 0, {', '.join(scope.values())})", node)
            call.args[1].body, node.value = node.value, call
        return self._scoped(node, scope or {})

    def _scoped(self, node: ast.AST, scope: dict[str, str]) -> ast.AST:
        outer, self._in_scope = self._in_scope, self._in_scope | scope
        self.generic_visit(node)
        self._in_scope = outer
        return node


def _expression(code: str, place: ast.stmt) -> ast.expr:
    return ast.increment_lineno(ast.parse(code, mode="eval").body, place.lineno - 1)


def _type_alias(name: str, evaluate: Callable[[], Any], *parameters: Any) -> Any:
    try:
        value = evaluate()
    except NameError:
        # A real alias is evaluated late, so it may name itself or an import made for type checkers.
        value = Any
    make: Any = typing_extensions.TypeAliasType
    return make(name, value, type_params=parameters)
