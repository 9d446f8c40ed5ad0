"""The sizes that an operation and a workload give their axes together."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

from kernelindex.format.parsing.scalars import NUMBER_LIMIT

_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_WORD = re.compile(r"[a-z0-9_]+")


def constants(declared: Mapping[str, Any]) -> dict[str, int]:
    return {name: axis["value"] for name, axis in declared.items() if axis["role"] == "constant"}


def implied_sizes(declared: Mapping[str, Any], bound: Mapping[str, int]) -> dict[str, int]:
    """Return the sizes of the constant and derived axes, given the sizes that a workload binds.

    A derived axis is left out if it needs an unbound axis, is in a cycle, cannot be parsed, or divides by zero.
    """
    implied = constants(declared)
    known = {**bound, **implied}
    expressions = {name: axis["expression"] for name, axis in declared.items() if axis["role"] == "derived"}
    depends_on = {name: _WORD.findall(expression) for name, expression in expressions.items()}
    order = TopologicalSorter(depends_on)
    with suppress(CycleError):  # Axes outside a cycle still become ready.
        order.prepare()
    while ready := order.get_ready():
        for name in ready:
            if name not in expressions:
                continue
            size = evaluate(expressions[name], known)
            if size is not None:
                known[name] = size
                implied[name] = size
        order.done(*ready)
    return implied


def known_sizes(declared: Mapping[str, Any], bound: Mapping[str, int]) -> dict[str, int]:
    """Return the sizes that a workload binds, and those that follow from them."""
    return {**implied_sizes(declared, bound), **bound}


def evaluate(expression: str, sizes: Mapping[str, int]) -> int | None:
    """Return the value of an axis's expression, or None if it cannot be computed from `sizes`. Nothing is executed."""
    words = _WORD.findall(expression)
    if not all(word.isdigit() or word in sizes for word in words):
        return None

    def bracketed_number(match: re.Match[str]) -> str:
        word = match[0]
        number = int(word) if word.isdigit() else sizes[word]
        # Without brackets, `a b` with a negative b would become a subtraction.
        return f"({number})"

    # Replace the names before parsing: an axis may have a name that Python reserves, such as `in`.
    numeric = _WORD.sub(bracketed_number, expression)
    try:
        return _value(ast.parse(numeric.strip(), mode="eval").body)
    except (SyntaxError, MemoryError):  # The parser reports very deep brackets as MemoryError.
        return None


def apply(op: ast.operator, left: int, right: int) -> int | None:
    """Apply the operator to two integers.

    Return None for an unsupported operator, a division by zero, or a result too large for a manifest.
    """
    function = _OPERATORS.get(type(op))
    if function is None:
        return None
    if right == 0 and isinstance(op, ast.FloorDiv | ast.Mod):
        return None
    result = function(left, right)
    return result if abs(result) < NUMBER_LIMIT else None


def _value(node: ast.expr) -> int | None:
    match node:
        case ast.Constant(value=int(value)):
            return value
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            inner = _value(operand)
            if inner is None:
                return None
            return -inner if isinstance(sign, ast.USub) else inner
        case ast.BinOp(op=op):
            left, right = _value(node.left), _value(node.right)
            if left is None or right is None:
                return None
            return apply(op, left, right)
    return None
