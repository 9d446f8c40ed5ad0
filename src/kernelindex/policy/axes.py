"""The sizes that an operation and a workload give their axes together."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

from kernelindex.policy import arithmetic

_WORD = re.compile(r"[a-z0-9_]+")


def constants(declared: Mapping[str, Any]) -> dict[str, int]:
    return {name: axis["value"] for name, axis in declared.items() if axis["role"] == "constant"}


def implied_sizes(declared: Mapping[str, Any], bound: Mapping[str, int]) -> dict[str, int]:
    """What the operation says of its constant and derived axes, given those that a workload binds.

    An axis that is unbound, cyclic, unparseable or divided by zero is left out.
    """
    implied = constants(declared)
    known = {**bound, **implied}
    expressions = {name: axis["expression"] for name, axis in declared.items() if axis["role"] == "derived"}
    order = TopologicalSorter({name: _WORD.findall(expression) for name, expression in expressions.items()})
    with suppress(CycleError):  # Axes outside a cycle still become ready.
        order.prepare()
    while ready := order.get_ready():
        for name in ready:
            if name in expressions and (size := evaluate(expressions[name], known)) is not None:
                known[name] = implied[name] = size
        order.done(*ready)
    return implied


def evaluate(expression: str, sizes: Mapping[str, int]) -> int | None:
    # Sizes go in before parsing, because an axis may have a name that Python reserves, such as `in`. In brackets,
    # or `a b` with a negative b would be a subtraction.
    words = _WORD.findall(expression)
    if not all(word.isdigit() or word in sizes for word in words):
        return None
    numeric = _WORD.sub(lambda word: f"({int(word[0]) if word[0].isdigit() else sizes[word[0]]})", expression)
    try:
        return _value(ast.parse(numeric.strip(), mode="eval").body)
    except (SyntaxError, MemoryError):  # The parser reports very deep brackets as MemoryError.
        return None


def _value(node: ast.expr) -> int | None:
    match node:
        case ast.Constant(value=int(value)):
            return value
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            inner = _value(operand)
            return -inner if inner is not None and isinstance(sign, ast.USub) else inner
        case ast.BinOp(op=op):
            left, right = _value(node.left), _value(node.right)
            return None if left is None or right is None else arithmetic.apply(op, left, right)
    return None
