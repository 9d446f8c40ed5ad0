"""Reads and edits a piece of Python by its syntax tree."""

import ast
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

_HEAD = re.compile(rb"(?:async\s+)?(?:def|class)\s+([^\s(:\[]+)")


# Finds which names a piece of Python takes from outside itself, by Python's rules of scope.


@dataclass(frozen=True)
class OuterName:
    """One use of a name that is global, or that belongs to a function around the text."""

    node: ast.Name
    attributes: tuple[ast.Attribute, ...]
    """For `a.b.c`, the nodes of `a.b` and `a.b.c`."""
    is_deferred: bool
    """Whether it is used only once a function is called, and not when the text is run."""
    is_annotation: bool

    @property
    def chain(self) -> tuple[str, ...]:
        return (self.node.id, *(attribute.attr for attribute in self.attributes))

    @property
    def is_read(self) -> bool:
        return isinstance(self.node.ctx, ast.Load)


@dataclass(frozen=True)
class _Scope:
    function_names: frozenset[str] = frozenset()
    class_names: frozenset[str] = frozenset()
    is_deferred: bool = False
    is_annotation: bool = False


def parsed_or_empty(text: str) -> ast.Module:
    """Parse a text. One that is not Python gives a module with no statements."""
    with suppress(SyntaxError, ValueError):
        return ast.parse(text)
    return ast.Module([], [])


def outer_names(tree: ast.AST) -> list[OuterName]:
    """Return each use of a name that no function or class in the tree binds."""
    found = []
    pending = [(tree, _Scope())]
    while pending:
        node, scope = pending.pop()
        attributes: list[ast.Attribute] = []
        while isinstance(node, ast.Attribute):
            attributes.append(node)
            node = node.value
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            # `n += 1` reads n too.
            read = ast.copy_location(ast.Name(node.target.id, ast.Load()), node.target)
            pending.append((read, scope))
        if not isinstance(node, ast.Name):
            pending.extend(_children(node, scope))
        elif node.id not in scope.function_names and node.id not in scope.class_names:
            found.append(OuterName(node, tuple(reversed(attributes)), scope.is_deferred, scope.is_annotation))
    return sorted(found, key=lambda use: (use.node.lineno, use.node.col_offset))


def bound_names(statements: Iterable[ast.AST]) -> set[str]:
    """Return the names that these statements bind in their own scope."""
    names = set()
    for node in nodes_in_scope(statements):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.MatchMapping) and node.rest:
            names.add(node.rest)
        elif isinstance(name := getattr(node, "name", None), str):  # A def, a class, `except … as`, or a pattern.
            names.add(name)
    return names


def nodes_in_scope(statements: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield the nodes of these statements, without entering a function or a class."""
    pending = list(statements)
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]  # Its target has a scope of its own.
        elif not isinstance(node, FunctionNode | ast.ClassDef):
            pending.extend(ast.iter_child_nodes(node))


def local_names(function: FunctionNode) -> set[str]:
    body = _body(function)
    names = bound_names(body) | {parameter.arg for parameter in _parameters(function)}
    return names - _declared(body, ast.Global) - _declared(body, ast.Nonlocal)


def default_nodes(function: FunctionNode) -> list[ast.expr]:
    """Return the default arguments: the positional ones, then those that are keyword-only."""
    keyword_only = [default for default in function.args.kw_defaults if default]
    return [*function.args.defaults, *keyword_only]


def _children(node: ast.AST, scope: _Scope) -> list[tuple[ast.AST, _Scope]]:
    if type_parameters := getattr(node, "type_params", None):
        scope = replace(scope, function_names=scope.function_names | bound_names(type_parameters))
    if isinstance(node, FunctionNode):
        return _function_children(node, scope)
    if isinstance(node, ast.ClassDef):
        return _class_children(node, scope)
    if isinstance(node, _Comprehension):
        return _comprehension_children(node, scope)
    if isinstance(node, ast.AnnAssign):
        children: list[tuple[ast.AST, _Scope]] = [(node.target, scope)]
        children.append((node.annotation, replace(scope, is_annotation=True)))
        if node.value:
            children.append((node.value, scope))
        return children
    return [(child, scope) for child in ast.iter_child_nodes(node)]


def _function_children(node: FunctionNode, scope: _Scope) -> list[tuple[ast.AST, _Scope]]:
    body = _body(node)
    names = (scope.function_names | local_names(node)) - _declared(body, ast.Global)
    inside = _Scope(names, is_deferred=True)
    children = [(statement, inside) for statement in body]
    for expression in (*default_nodes(node), *getattr(node, "decorator_list", ())):
        children.append((expression, scope))
    annotations = [parameter.annotation for parameter in _parameters(node)]
    for annotation in (*annotations, getattr(node, "returns", None)):
        if annotation:
            children.append((annotation, replace(scope, is_annotation=True)))
    return children


def _class_children(node: ast.ClassDef, scope: _Scope) -> list[tuple[ast.AST, _Scope]]:
    children: list[tuple[ast.AST, _Scope]] = []
    for expression in (*node.decorator_list, *node.bases, *node.keywords):
        children.append((expression, scope))
    names: frozenset[str] = frozenset()
    for statement in node.body:
        inside = replace(scope, function_names=scope.function_names | {"__class__"}, class_names=names)
        names |= bound_names([statement])
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            # In a class, `size = size` reads the outer name.
            children.append((statement.value, inside))
            if isinstance(statement, ast.AnnAssign):
                children.append((statement.annotation, replace(inside, is_annotation=True)))
        else:
            children.append((statement, replace(inside, class_names=names)))
    return children


def _comprehension_children(node: _Comprehension, scope: _Scope) -> list[tuple[ast.AST, _Scope]]:
    targets = bound_names(generator.target for generator in node.generators)
    inside = replace(scope, function_names=scope.function_names | targets, class_names=frozenset())
    first = node.generators[0]
    children: list[tuple[ast.AST, _Scope]] = [(first.iter, scope)]
    for child in (*first.ifs, *ast.iter_child_nodes(node)):
        if child is not first:
            children.append((child, inside))
    return children


def _body(function: FunctionNode) -> list[ast.AST]:
    if isinstance(function, ast.Lambda):
        return [function.body]
    return list(function.body)


def _parameters(function: FunctionNode) -> list[ast.arg]:
    return [node for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)]


def _declared(body: list[ast.AST], kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    names = set()
    for node in nodes_in_scope(body):
        if isinstance(node, kind):
            names.update(node.names)
    return names


# Changes parts of a definition's text, and leaves the rest of it as it was written.


class EditedText:
    """The text of one function, lambda or class. Raises SyntaxError."""

    def __init__(self, text: str) -> None:
        if text[0].isspace():
            # It could not be dedented, since that would change a string in it.
            text = f"if True:\n{text}"
        self.tree = ast.parse(text)
        nodes = ast.walk(self.tree)
        self.node = next(node for node in nodes if isinstance(node, FunctionNode | ast.ClassDef))
        # Python counts columns in bytes.
        self._bytes = text.encode()
        lengths = [len(line) for line in self._bytes.splitlines(keepends=True)]
        self._line_starts = [0, *itertools.accumulate(lengths)]
        self._edits: dict[tuple[int, int], str] = {}

    def identifiers(self) -> set[str]:
        return set(re.findall(r"\w+", self._bytes.decode()))

    def own_names(self) -> set[str]:
        """Return the names that the text binds inside itself, in any scope."""
        names = set()
        for node in ast.walk(self.tree):
            if isinstance(node, FunctionNode):
                names |= local_names(node)
            elif isinstance(node, ast.ClassDef):
                names |= bound_names(node.body)
            elif isinstance(node, ast.comprehension):
                names |= bound_names([node.target])
        return names

    def replace(self, node: ast.expr | ast.stmt, text: str) -> None:
        self._edits[self._span(node)] = text

    def is_replaced(self, node: ast.expr | ast.stmt) -> bool:
        start, end = self._span(node)
        return any(first <= start and end <= last for first, last in self._edits)

    def rename(self, name: str) -> None:
        start, _ = self._span(self.node)
        if head := _HEAD.match(self._bytes, start):
            self._edits[head.span(1)] = name

    def remove_decorators(self) -> None:
        # They are the first lines, after the `if True:` where there is one.
        first_line = 1 if isinstance(self.tree.body[0], ast.If) else 0
        self._edits[self._line_starts[first_line], self._line_starts[self.node.lineno - 1]] = ""

    def text(self) -> str:
        edited = self._bytes
        for (start, end), text in sorted(self._edits.items(), reverse=True):
            edited = edited[:start] + text.encode(errors="backslashreplace") + edited[end:]
        return edited.decode()

    def _span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        start = self._line_starts[node.lineno - 1] + node.col_offset
        end = self._line_starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
        return start, end
