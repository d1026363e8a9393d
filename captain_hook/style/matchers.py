"""Predicates on Python syntax nodes. Combine them with `&`, `|`, `~` and `.where()`."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import dropwhile

from captain_hook.style.change import Violation

Labeller = str | Callable[[ast.AST], str] | None
LABEL_LENGTH = 60


class _Family:
    """Who is whose parent in one tree."""

    def __init__(self, tree: ast.AST) -> None:
        self.parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        self._followers: dict[tuple[ast.AST, Matcher], set[ast.AST]] = {}

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def follows(self, node: ast.AST, matcher: Matcher) -> bool:
        if node not in self.parents:
            return False
        key = self.parents[node], matcher
        if key not in self._followers:
            siblings = dropwhile(lambda other: not matcher.test(other, self), ast.iter_child_nodes(key[0]))
            self._followers[key] = set(list(siblings)[1:])
        return node in self._followers[key]


@dataclass(frozen=True)
class Matcher:
    """A test of one node in its tree."""

    test: Callable[[ast.AST, _Family], bool]

    def __and__(self, other: Matcher) -> Matcher:
        return Matcher(lambda node, family: self.test(node, family) and other.test(node, family))

    def __or__(self, other: Matcher) -> Matcher:
        return Matcher(lambda node, family: self.test(node, family) or other.test(node, family))

    def __invert__(self) -> Matcher:
        return Matcher(lambda node, family: not self.test(node, family))

    def where(self, predicate: Callable[..., object]) -> Matcher:
        """Narrow to the nodes for which `predicate(node)` is true."""
        return self & _of_node(predicate)

    def matches(self, node: ast.AST) -> bool:
        """Test a node that is taken out of its tree."""
        return self.test(node, _Family(node))

    def over(self, tree: ast.AST) -> Iterator[ast.AST]:
        """The matching nodes, in source order."""
        family = _Family(tree)
        return iter(sorted((node for node in ast.walk(tree) if self.test(node, family)), key=_position))

    def exists(self, tree: ast.AST) -> bool:
        """Whether any node matches."""
        return any(True for _ in self.over(tree))

    def violations(self, tree: ast.AST, label: Labeller = None) -> Iterator[Violation]:
        """One violation a match. `label` is a text or a function of the node; by default, its name."""
        return (_violation(node, label) for node in self.over(tree))

    def diff(
        self,
        pre: ast.AST,
        post: ast.AST,
        key: Callable[[ast.AST], Hashable] | None = None,
        label: Labeller = None,
    ) -> Iterator[Violation]:
        """Violations for the matches in `post` that `pre` lacks. `key` says which two are the same."""
        identify = key or _identity
        known = Counter(map(identify, self.over(pre)))
        for node in self.over(post):
            identity = identify(node)
            known[identity] -= 1
            if known[identity] < 0:
                yield _violation(node, label)


def _of_node(predicate: Callable[..., object]) -> Matcher:
    return Matcher(lambda node, family: bool(predicate(node)))


def _position(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 1), getattr(node, "col_offset", 0)


def _name(node: ast.AST) -> str | None:
    match node:
        case ast.ClassDef(name) | ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.arg(name):
            return name
        case ast.Assign([ast.Name(name), *_]) | ast.AnnAssign(ast.Name(name)):
            return name
    return None


def _identity(node: ast.AST) -> str:
    # A change inside a body does not make its definition new.
    return f"{type(node).__name__} {node.name}" if isinstance(node, _DEFINITIONS) else ast.unparse(node)


def _violation(node: ast.AST, label: Labeller) -> Violation:
    text = label(node) if callable(label) else label
    return Violation(
        _position(node)[0], text or _name(node) or ast.unparse(node).split("\n")[0][:LABEL_LENGTH]
    )


def _annotation(node: ast.AST) -> ast.AST | None:
    return getattr(node, "annotation", None) or getattr(node, "returns", None)


def _refers_to(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.Attribute):
        return node.attr == name or ("." in name and ast.unparse(node) == name)
    return isinstance(node, ast.Name) and node.id == name


def _is_future_annotations(node: ast.AST) -> bool:
    match node:
        case ast.ImportFrom("__future__", names):
            return any(alias.name == "annotations" for alias in names)
        case ast.Module(body):
            # The import follows at most a docstring and the other future imports.
            return any(map(_is_future_annotations, body[:10]))
    return False


def _is_forward_ref(node: ast.AST, family: _Family) -> bool:
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        return False
    child: ast.AST = node
    for parent in family.ancestors(node):
        if _annotation(parent) is child:
            return True
        if isinstance(parent, ast.Call) or _is_plain_value(child, family.parents.get(parent), parent):
            return False
        child = parent
    return False


def _is_plain_value(child: ast.AST, grandparent: ast.AST | None, parent: ast.AST) -> bool:
    """Whether `child` is inside `Literal[...]`, or is the metadata of `Annotated[...]`."""
    if isinstance(parent, ast.Subscript):
        return _refers_to(parent.value, "Literal")
    in_annotated = isinstance(grandparent, ast.Subscript) and _refers_to(grandparent.value, "Annotated")
    return in_annotated and isinstance(parent, ast.Tuple) and parent.elts[0] is not child


def kind(*types: type[ast.AST]) -> Matcher:
    """Nodes of these `ast` classes."""
    return _of_node(lambda node: isinstance(node, types))


def calls(name: str) -> Matcher:
    """Calls of `name` as it is written: "print", "os.system"."""
    return call.where(lambda node: _refers_to(node.func, name) and ast.unparse(node.func) == name)


def kwarg(name: str) -> Matcher:
    """Calls that pass this keyword argument."""
    return call.where(lambda node: any(keyword.arg == name for keyword in node.keywords))


def ref(name: str) -> Matcher:
    """Mentions of `name`, bare or as an attribute: `Any`, `typing.Any`."""
    return _of_node(lambda node: _refers_to(node, name))


def named(pattern: str) -> Matcher:
    """Classes, functions, parameters and assignments in whose name the regex is found."""
    regex = re.compile(pattern)
    return _of_node(lambda node: (name := _name(node)) and regex.search(name))


def annotated(matcher: Matcher | None = None) -> Matcher:
    """Variables, parameters and functions with an annotation, which must match `matcher` if given."""

    def test(node: ast.AST, family: _Family) -> bool:
        annotation = _annotation(node)
        return annotation is not None and (matcher is None or matcher.test(annotation, family))

    return Matcher(test)


def under(matcher: Matcher) -> Matcher:
    """Nodes at any depth inside a match."""
    return Matcher(lambda node, family: any(matcher.test(above, family) for above in family.ancestors(node)))


def child_of(matcher: Matcher) -> Matcher:
    """Nodes directly inside a match."""
    return Matcher(lambda node, family: node in family.parents and matcher.test(family.parents[node], family))


def following(matcher: Matcher) -> Matcher:
    """Nodes that come after a match with the same parent."""
    return Matcher(lambda node, family: family.follows(node, matcher))


_DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)

module = kind(ast.Module)
cls = kind(ast.ClassDef)
func = kind(ast.FunctionDef, ast.AsyncFunctionDef)
definition = kind(*_DEFINITIONS)
imports = kind(ast.Import, ast.ImportFrom)
call = kind(ast.Call)
assignment = kind(ast.Assign, ast.AnnAssign)
control_flow = kind(ast.If, ast.For, ast.AsyncFor, ast.While, ast.With, ast.AsyncWith) | kind(
    ast.Try, ast.TryStar, ast.ExceptHandler, ast.Match, ast.match_case
)
type_checking = kind(ast.If).where(lambda node: _refers_to(node.test, "TYPE_CHECKING"))
# The import, and the module that has it, so that `under(future_annotations)` covers the whole file.
future_annotations = _of_node(_is_future_annotations)
forward_ref = Matcher(_is_forward_ref)
dunder = named(r"^__\w+__$")
private = named(r"^_+[^_]") & ~dunder
constant = named(r"^_*[A-Z][A-Z0-9_]*$")
