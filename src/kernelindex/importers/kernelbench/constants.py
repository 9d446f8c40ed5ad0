"""The numbers and shapes that a problem module assigns, read from its syntax tree."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass

from kernelindex.manifest.scalars import NUMBER_LIMIT
from kernelindex.policy import arithmetic

_MAX_RANK = 64


@dataclass(frozen=True)
class Number:
    value: int | float
    constant: str | None = None
    """The constant whose bare name gave it. In a shape, that name becomes an axis."""


Shape = tuple[Number, ...]
Value = Number | Shape


class Constants:
    def __init__(self, values: dict[str, Value] | None = None) -> None:
        self.values = dict(values or {})

    def read(self, statements: Iterable[ast.stmt]) -> None:
        for statement in statements:
            if assignment := assignment_in(statement):
                targets, expression = assignment
                # The right side is evaluated whole before any name changes, as in `a, b = b, a`.
                bound = [pair for target in targets for pair in self._bindings(target, expression)]
                self.forget(statement)
                self.values.update((name, _named(name, value)) for name, value in bound if value is not None)
            elif not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                self.forget(statement)

    def forget(self, node: ast.AST) -> None:
        """A name that code we do not follow assigns to, or calls a method of, no longer has a known value."""
        for inner in ast.walk(node):
            match inner:
                case (
                    ast.Name(id=name, ctx=ast.Store() | ast.Del())
                    | ast.Subscript(value=ast.Name(id=name), ctx=ast.Store() | ast.Del())
                    | ast.Call(func=ast.Attribute(value=ast.Name(id=name)))
                ):
                    self.values.pop(name, None)

    def evaluate(self, node: ast.expr) -> Value | None:
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                return Number(value) if abs(value) < NUMBER_LIMIT else None
            case ast.Name(id=name):
                return self.values.get(name)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                inner = self.evaluate(operand)
                return Number(-inner.value) if isinstance(inner, Number) else None
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.Tuple(elts=elements) | ast.List(elts=elements):
                return self.flattened(elements)
        return None

    def flattened(self, nodes: Iterable[ast.expr]) -> Shape | None:
        """Numbers and sequences, starred or not, as one sequence."""
        numbers: list[Number] = []
        for node in nodes:
            value = self.evaluate(node.value if isinstance(node, ast.Starred) else node)
            if value is None or len(numbers) > _MAX_RANK:
                return None
            numbers += [value] if isinstance(value, Number) else value
        return tuple(numbers)

    def _arithmetic(self, node: ast.BinOp) -> Number | None:
        match self.evaluate(node.left), self.evaluate(node.right):
            case Number(value=int(left)), Number(value=int(right)):
                result = arithmetic.apply(node.op, left, right)
                return None if result is None else Number(result)
        return None

    def _bindings(self, target: ast.expr, expression: ast.expr) -> list[tuple[str, Value | None]]:
        if isinstance(target, ast.Name):
            return [(target.id, self.evaluate(expression))]
        if not isinstance(target, ast.Tuple | ast.List):
            return []
        written = expression.elts if isinstance(expression, ast.Tuple | ast.List) else []
        if len(written) == len(target.elts) and not any(isinstance(item, ast.Starred) for item in written):
            return [pair for both in zip(target.elts, written, strict=True) for pair in self._bindings(*both)]
        sequence = self.evaluate(expression)
        names = [item.id for item in target.elts if isinstance(item, ast.Name)]
        fits = isinstance(sequence, tuple) and len(sequence) == len(names) == len(target.elts)
        return list(zip(names, sequence, strict=True)) if fits and isinstance(sequence, tuple) else []


def assignment_in(statement: ast.stmt) -> tuple[list[ast.expr], ast.expr] | None:
    """The targets and the value of a plain or annotated assignment."""
    if isinstance(statement, ast.Assign):
        return statement.targets, statement.value
    if isinstance(statement, ast.AnnAssign) and statement.value:
        return [statement.target], statement.value
    return None


def _named(name: str, value: Value) -> Value:
    return Number(value.value, name) if isinstance(value, Number) else value
