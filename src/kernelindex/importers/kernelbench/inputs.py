"""The tensors that a problem's `get_inputs` returns, read from its syntax tree."""

import ast
from dataclasses import dataclass, replace
from typing import TypeGuard

from kernelindex.importers.kernelbench.constants import Constants, Number, Shape, assignment_in

_DTYPES = {
    **dict.fromkeys(("float32", "float"), "fp32"),
    **dict.fromkeys(("float16", "half"), "fp16"),
    **dict.fromkeys(("float64", "double"), "fp64"),
    **dict.fromkeys(("int64", "long"), "int64"),
    **dict.fromkeys(("int32", "int"), "int32"),
    "bfloat16": "bf16",
    "bool": "bool",
}
_FLOATING = ("fp16", "bf16", "fp32", "fp64")
_GENERATORS = ("rand", "randn", "randint")
_SHAPE_PRESERVING = ("triu", "tril", "softmax")
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div)


class UnreadableError(Exception):
    """Code whose effect cannot be known without running it."""

    def __init__(self, node: ast.AST, problem: str) -> None:
        super().__init__(problem)
        self.line, self.column = getattr(node, "lineno", 1), getattr(node, "col_offset", 0) + 1


@dataclass(frozen=True)
class Input:
    name: str
    shape: Shape
    dtype: str


@dataclass(frozen=True)
class _Tensor:
    """The value of one generator call, after operations that keep its shape."""

    call: ast.Call
    shape: Shape
    dtype: str


def read_inputs(function: ast.FunctionDef, constants: Constants) -> tuple[Input, ...]:
    """Raises UnreadableError."""
    calls = sorted(filter(_is_generator, ast.walk(function)), key=lambda call: (call.lineno, call.col_offset))
    reader = _Reader(constants)
    returned = reader.run(function)
    expected = [call for call in calls if call not in reader.zero_dimensional]
    if [tensor.call for tensor in returned] != expected:
        raise UnreadableError(function, "it does not return each random tensor that it makes, once and in order")
    names = {call: f"input_{number}" for number, call in enumerate(calls, 1)} | reader.names
    inputs = tuple(Input(names[tensor.call], tensor.shape, tensor.dtype) for tensor in returned)
    if not inputs or len({tensor.name for tensor in inputs}) < len(inputs):
        raise UnreadableError(function, "it returns no tensor, or two under one name")
    return inputs


def _torch_name(node: ast.AST) -> str | None:
    match node:
        case ast.Attribute(value=ast.Name(id="torch"), attr=name):
            return name
    return None


def _is_generator(node: ast.AST) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and _torch_name(node.func) in _GENERATORS


def _chain_start(node: ast.expr) -> ast.Call | None:
    """The generator call that an expression is, alone or with methods chained on."""
    while isinstance(node, ast.Call) and not _is_generator(node) and isinstance(node.func, ast.Attribute):
        node = node.func.value
    return node if _is_generator(node) else None


def _unsupported(node: ast.AST) -> UnreadableError:
    return UnreadableError(node, f"the shape and dtype of `{ast.unparse(node).splitlines()[0][:80]}` are not known")


class _Reader:
    def __init__(self, constants: Constants) -> None:
        self.names: dict[ast.Call, str] = {}
        self.zero_dimensional: set[ast.Call] = set()
        self._numbers = Constants(constants.values)
        self._tensors: dict[str, _Tensor] = {}

    def run(self, function: ast.FunctionDef) -> list[_Tensor]:
        if function.decorator_list or ast.unparse(function.args):
            raise UnreadableError(function, "it has parameters or decorators")
        for statement in function.body:
            match statement, assignment_in(statement):
                case ast.Return(value=ast.List(elts=elements)), _:
                    values = [self._value(element) for element in elements]
                    return [value for value in values if isinstance(value, _Tensor) and value.shape]
                case _, ([ast.Name(id=name)], ast.expr() as expression):
                    self._assign(name, expression)
                case ast.Expr(value=ast.Constant()), _:
                    pass  # A docstring.
                case _:
                    raise _unsupported(statement)
        raise UnreadableError(function, "it returns no list")

    def _assign(self, name: str, expression: ast.expr) -> None:
        value = self._value(expression)
        self._numbers.values.pop(name, None)
        self._tensors.pop(name, None)
        if isinstance(value, _Tensor):
            self._tensors[name] = value
            if call := _chain_start(expression):
                self.names[call] = name.lower()
        else:
            self._numbers.values[name] = value

    def _value(self, node: ast.expr) -> _Tensor | Number | Shape:
        if (known := self._numbers.evaluate(node)) is not None:
            return known
        match node:
            case ast.Name(id=name) if name in self._tensors:
                return self._tensors[name]
            case ast.Attribute(value=ast.Name(id=name), attr="shape") if name in self._tensors:
                return self._tensors[name].shape
            case ast.Call() if _is_generator(node):
                return self._generated(node)
            case ast.Call(func=ast.Attribute(attr=name) as function, args=[first, *_]) if _torch_name(function):
                return self._preserved(node, name, first)
            case ast.Call(func=ast.Attribute(value=receiver, attr=name)) if not _torch_name(node.func):
                if _chain_start(receiver) and (dtype := _cast(node, name)):
                    return replace(self._tensor(receiver), dtype=dtype)
                return self._preserved(node, name, receiver)
            case ast.BinOp(op=op) if isinstance(op, _ARITHMETIC):
                return self._arithmetic(node)
        raise _unsupported(node)

    def _tensor(self, node: ast.expr) -> _Tensor:
        if isinstance(value := self._value(node), _Tensor):
            return value
        raise _unsupported(node)

    def _generated(self, call: ast.Call) -> _Tensor:
        integers = _torch_name(call.func) == "randint"
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        dtype = _DTYPES.get(_torch_name(keywords["dtype"]) or "") if "dtype" in keywords else None
        understood = keywords.keys() <= {"dtype", "device", "requires_grad"} and (dtype or "dtype" not in keywords)
        if not understood or not call.args or (integers and len(call.args) != 3):
            raise _unsupported(call)
        shape = tuple(size for argument in call.args[2 if integers else 0 :] for size in self._sizes(argument))
        if not shape:
            self.zero_dimensional.add(call)
        return _Tensor(call, shape, dtype or ("int64" if integers else "fp32"))

    def _sizes(self, node: ast.expr) -> Shape:
        value = self._value(node.value if isinstance(node, ast.Starred) else node)
        sizes = (value,) if isinstance(value, Number) else value
        if isinstance(sizes, _Tensor) or not all(_is_size(size) for size in sizes):
            raise UnreadableError(node, f"`{ast.unparse(node)[:80]}` is no size")
        return sizes

    def _preserved(self, call: ast.Call, function: str, argument: ast.expr) -> _Tensor:
        others = [*(other for other in call.args if other is not argument), *(k.value for k in call.keywords)]
        if function in _SHAPE_PRESERVING and all(isinstance(self._numbers.evaluate(o), Number) for o in others):
            tensor = self._tensor(argument)
            if tensor.dtype in _FLOATING:
                return tensor
        raise _unsupported(call)

    def _arithmetic(self, node: ast.BinOp) -> _Tensor:
        if (matrix := self._plus_transpose(node)) is not None:
            return matrix
        left, right = self._value(node.left), self._value(node.right)
        for tensor, other in ((left, right), (right, left)):
            is_scalar = isinstance(other, Number) or (isinstance(other, _Tensor) and not other.shape)
            if isinstance(tensor, _Tensor) and tensor.dtype in _FLOATING and is_scalar:
                return tensor
        raise _unsupported(node)

    def _plus_transpose(self, node: ast.BinOp) -> _Tensor | None:
        for plain, transposed in ((node.left, node.right), (node.right, node.left)):
            match plain, transposed, node.op:
                case ast.Name(id=name), ast.Attribute(value=ast.Name(id=other), attr="T"), ast.Add() if name == other:
                    matrix = self._tensor(plain)
                    sizes = [size.value for size in matrix.shape]
                    if len(sizes) == 2 and sizes[0] == sizes[1] and matrix.dtype in _FLOATING:
                        return matrix
        return None


def _cast(call: ast.Call, method: str) -> str | None:
    if method == "to" and len(call.args) == 1 and not call.keywords:
        return _DTYPES.get(_torch_name(call.args[0]) or "")
    return None if call.args or call.keywords else _DTYPES.get(method)


def _is_size(number: Number) -> bool:
    return isinstance(number.value, int) and number.value >= (1 if number.constant else 0)
