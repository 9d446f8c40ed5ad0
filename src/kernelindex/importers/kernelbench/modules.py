"""Reads a problem module's signature from its syntax tree. The module is never run."""

import ast
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeGuard

from kernelindex.format.findings import Place, RefusedError
from kernelindex.format.parsing.scalars import NUMBER_LIMIT
from kernelindex.registry.rules.axes import apply

_MAX_RANK = 64

_DTYPES = {
    "float32": "fp32",
    "float": "fp32",
    "float16": "fp16",
    "half": "fp16",
    "float64": "fp64",
    "double": "fp64",
    "int64": "int64",
    "long": "int64",
    "int32": "int32",
    "int": "int32",
    "bfloat16": "bf16",
    "bool": "bool",
}
_FLOATING = ("fp16", "bf16", "fp32", "fp64")
_GENERATORS = ("rand", "randn", "randint")
_SHAPE_PRESERVING = ("triu", "tril", "softmax")
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div)

OUTPUT_AXIS = "out"


@dataclass(frozen=True)
class Number:
    value: int | float
    constant: str | None = None
    """The name of the constant that this number was read from, if any. In a shape, it becomes an axis."""


Shape = tuple[Number, ...]
Value = Number | Shape


@dataclass(frozen=True)
class Input:
    name: str
    shape: Shape
    dtype: str


@dataclass(frozen=True)
class ProblemSignature:
    inputs: tuple[Input, ...]
    axes: dict[str, int]
    """The size of each axis, in order of first use."""
    scalars: dict[str, int | float]


class UnreadableError(Exception):
    """Raised for code whose effect cannot be known without running it."""

    def __init__(self, node: ast.AST, problem: str) -> None:
        super().__init__(problem)
        self.line = getattr(node, "lineno", 1)
        self.column = getattr(node, "col_offset", 0) + 1


def read_module(source: bytes, path: str) -> ProblemSignature:
    """Return a module's signature. Raises RefusedError if its inputs cannot be known for sure."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Docstrings with stray backslashes are common.
            module = ast.parse(source)
        return _signature(module)
    except UnreadableError as error:
        place = Place(path, error.line, error.column)
        problem = str(error)
    except SyntaxError as error:
        place = Place(path, error.lineno or 1, max(error.offset or 1, 1))
        problem = f"it is not Python ({error.msg})"
    except (ValueError, RecursionError, MemoryError):
        place = Place(path)
        problem = "it holds NUL bytes, or is nested too deeply"
    hint = "Describe this problem by hand, starting from `kernelindex new submission`."
    raise RefusedError(place.error("unreadable-module", f"The problem's inputs cannot be read: {problem}.", hint))


def _signature(module: ast.Module) -> ProblemSignature:
    constants = Constants()
    constants.read(module.body)
    _refuse_collisions(module, constants)
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    if "get_inputs" not in functions:
        raise UnreadableError(module, "it has no get_inputs")
    inputs = _read_inputs(functions["get_inputs"], constants)
    axes = _axes(inputs, functions["get_inputs"])
    scalars = {}
    if "get_init_inputs" in functions:
        scalars = _scalars(functions["get_init_inputs"], constants)
    scalars = {name: value for name, value in scalars.items() if name not in axes}
    return ProblemSignature(inputs, axes, scalars)


def _axes(inputs: tuple[Input, ...], get_inputs: ast.FunctionDef) -> dict[str, int]:
    """Return an axis for each constant that the inputs' shapes name."""
    axes: dict[str, int] = {}
    for tensor in inputs:
        for size in tensor.shape:
            if not size.constant:
                continue
            axis = size.constant.lower()
            first_size = axes.setdefault(axis, int(size.value))
            if first_size != size.value or axis == OUTPUT_AXIS:
                raise UnreadableError(get_inputs, f"the axis `{axis}` would have two meanings")
    return axes


class Constants:
    """The numbers and shapes that a module assigns to names."""

    def __init__(self, values: dict[str, Value] | None = None) -> None:
        self.values = dict(values or {})

    def read(self, statements: Iterable[ast.stmt]) -> None:
        for statement in statements:
            if assignment := _assignment_in(statement):
                targets, expression = assignment
                # Evaluate the whole right side before any name changes, as `a, b = b, a` needs.
                bindings = []
                for target in targets:
                    bindings += self._bindings(target, expression)
                self.forget(statement)
                for name, value in bindings:
                    if value is not None:
                        self.values[name] = Number(value.value, name) if isinstance(value, Number) else value
            elif not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                self.forget(statement)

    def forget(self, node: ast.AST) -> None:
        """Forget every name that `node` assigns to, deletes, or calls a method of. Its value may change."""
        for inner in ast.walk(node):
            match inner:
                case (
                    ast.Name(id=name, ctx=ast.Store() | ast.Del())
                    | ast.Subscript(value=ast.Name(id=name), ctx=ast.Store() | ast.Del())
                    | ast.Call(func=ast.Attribute(value=ast.Name(id=name)))
                ):
                    self.values.pop(name, None)

    def evaluate(self, node: ast.expr) -> Value | None:
        """Return the value of an expression, or None if it is not known."""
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
        """Join numbers and sequences, starred or not, into one shape. Return None if any is unknown."""
        numbers: list[Number] = []
        for node in nodes:
            value = self.evaluate(node.value if isinstance(node, ast.Starred) else node)
            if value is None or len(numbers) > _MAX_RANK:
                return None
            if isinstance(value, Number):
                numbers.append(value)
            else:
                numbers.extend(value)
        return tuple(numbers)

    def _arithmetic(self, node: ast.BinOp) -> Number | None:
        match self.evaluate(node.left), self.evaluate(node.right):
            case Number(value=int(left)), Number(value=int(right)):
                result = apply(node.op, left, right)
                return None if result is None else Number(result)
        return None

    def _bindings(self, target: ast.expr, expression: ast.expr) -> list[tuple[str, Value | None]]:
        """Return the names that `target = expression` assigns, each with its value."""
        if isinstance(target, ast.Name):
            return [(target.id, self.evaluate(expression))]
        if not isinstance(target, ast.Tuple | ast.List):
            return []
        written = expression.elts if isinstance(expression, ast.Tuple | ast.List) else []
        has_star = any(isinstance(item, ast.Starred) for item in written)
        if len(written) == len(target.elts) and not has_star:
            bindings = []
            for inner_target, inner_expression in zip(target.elts, written, strict=True):
                bindings += self._bindings(inner_target, inner_expression)
            return bindings
        sequence = self.evaluate(expression)
        names = [item.id for item in target.elts if isinstance(item, ast.Name)]
        if isinstance(sequence, tuple) and len(sequence) == len(names) == len(target.elts):
            return list(zip(names, sequence, strict=True))
        return []


def _assignment_in(statement: ast.stmt) -> tuple[list[ast.expr], ast.expr] | None:
    """Return the targets and the value of a plain or annotated assignment, or else None."""
    if isinstance(statement, ast.Assign):
        return statement.targets, statement.value
    if isinstance(statement, ast.AnnAssign) and statement.value:
        return [statement.target], statement.value
    return None


def _refuse_collisions(module: ast.Module, constants: Constants) -> None:
    seen: dict[str, str] = {}
    for name, number in constants.values.items():
        if isinstance(number, Number) and isinstance(number.value, int):
            first = seen.setdefault(name.lower(), name)
            if first != name:
                raise UnreadableError(module, f"the constants `{first}` and `{name}` are one name in lower case")


def _scalars(function: ast.FunctionDef, constants: Constants) -> dict[str, int | float]:
    """Return the numeric constants that `get_init_inputs` returns by name."""
    returned = function.body[-1]
    if not isinstance(returned, ast.Return) or not isinstance(returned.value, ast.List):
        raise UnreadableError(function, "get_init_inputs does not end by returning a list")
    visible = Constants(constants.values)
    visible.forget(function)
    scalars = {}
    for element in returned.value.elts:
        if isinstance(element, ast.Name):
            number = visible.values.get(element.id)
            if isinstance(number, Number):
                scalars[element.id.lower()] = number.value
    return scalars


# The tensors that `get_inputs` returns.


@dataclass(frozen=True)
class _Tensor:
    """The value of one generator call, after operations that keep its shape."""

    call: ast.Call
    shape: Shape
    dtype: str


def _read_inputs(function: ast.FunctionDef, constants: Constants) -> tuple[Input, ...]:
    """Return the inputs that `get_inputs` makes. Raises UnreadableError."""
    calls = [node for node in ast.walk(function) if _is_generator(node)]
    calls.sort(key=lambda call: (call.lineno, call.col_offset))
    reader = _InputsInterpreter(constants)
    returned = reader.run(function)
    expected = [call for call in calls if call not in reader.zero_dimensional]
    if [tensor.call for tensor in returned] != expected:
        raise UnreadableError(function, "it does not return each random tensor that it makes, once and in order")
    names = {call: f"input_{number}" for number, call in enumerate(calls, 1)}
    names.update(reader.names)
    inputs = tuple(Input(names[tensor.call], tensor.shape, tensor.dtype) for tensor in returned)
    if not inputs or len({tensor.name for tensor in inputs}) < len(inputs):
        raise UnreadableError(function, "it returns no tensor, or two under one name")
    return inputs


def _torch_name(node: ast.AST) -> str | None:
    """Return `name` if the node is `torch.name`."""
    match node:
        case ast.Attribute(value=ast.Name(id="torch"), attr=name):
            return name
    return None


def _is_generator(node: ast.AST) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and _torch_name(node.func) in _GENERATORS


def _chain_start(node: ast.expr) -> ast.Call | None:
    """Return the generator call that starts a chain of methods, as in `torch.rand(n).half()`, if any."""
    while isinstance(node, ast.Call) and not _is_generator(node) and isinstance(node.func, ast.Attribute):
        node = node.func.value
    return node if _is_generator(node) else None


def _unsupported(node: ast.AST) -> UnreadableError:
    code = ast.unparse(node).splitlines()[0][:80]
    return UnreadableError(node, f"the shape and dtype of `{code}` are not known")


class _InputsInterpreter:
    """Follows the statements of `get_inputs` without running them, tracking shapes and dtypes."""

    def __init__(self, constants: Constants) -> None:
        self.names: dict[ast.Call, str] = {}
        self.zero_dimensional: set[ast.Call] = set()
        self._numbers = Constants(constants.values)
        self._tensors: dict[str, _Tensor] = {}

    def run(self, function: ast.FunctionDef) -> list[_Tensor]:
        """Return the tensors in the function's returned list, except those with no dimensions."""
        if function.decorator_list or ast.unparse(function.args):
            raise UnreadableError(function, "it has parameters or decorators")
        for statement in function.body:
            match statement, _assignment_in(statement):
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
                return self._shape_preserving_call(node, name, first)
            case ast.Call(func=ast.Attribute(value=receiver, attr=name)) if not _torch_name(node.func):
                dtype = _cast_dtype(node, name)
                if dtype and _chain_start(receiver):
                    return replace(self._tensor(receiver), dtype=dtype)
                return self._shape_preserving_call(node, name, receiver)
            case ast.BinOp(op=op) if isinstance(op, _ARITHMETIC):
                return self._arithmetic(node)
        raise _unsupported(node)

    def _tensor(self, node: ast.expr) -> _Tensor:
        value = self._value(node)
        if isinstance(value, _Tensor):
            return value
        raise _unsupported(node)

    def _generated(self, call: ast.Call) -> _Tensor:
        """Return the tensor that a call of `torch.rand`, `randn` or `randint` makes."""
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        if not call.args or not keywords.keys() <= {"dtype", "device", "requires_grad"}:
            raise _unsupported(call)
        dtype = "fp32"
        size_arguments = call.args
        if _torch_name(call.func) == "randint":
            if len(call.args) != 3:
                raise _unsupported(call)
            dtype = "int64"
            size_arguments = call.args[2:]  # The first two are the bounds.
        if "dtype" in keywords:
            stated_dtype = _dtype_named_by(keywords["dtype"])
            if stated_dtype is None:
                raise _unsupported(call)
            dtype = stated_dtype

        shape: list[Number] = []
        for argument in size_arguments:
            shape += self._sizes(argument)
        if not shape:
            self.zero_dimensional.add(call)
        return _Tensor(call, tuple(shape), dtype)

    def _sizes(self, node: ast.expr) -> Shape:
        value = self._value(node.value if isinstance(node, ast.Starred) else node)
        sizes = (value,) if isinstance(value, Number) else value
        if isinstance(sizes, _Tensor) or not all(_is_size(size) for size in sizes):
            raise UnreadableError(node, f"`{ast.unparse(node)[:80]}` is no size")
        return sizes

    def _shape_preserving_call(self, call: ast.Call, function: str, argument: ast.expr) -> _Tensor:
        """Return the tensor `argument`, if the call is known to keep its shape and dtype."""
        others = [other for other in call.args if other is not argument]
        others += [keyword.value for keyword in call.keywords]
        if function in _SHAPE_PRESERVING and all(isinstance(self._numbers.evaluate(other), Number) for other in others):
            tensor = self._tensor(argument)
            if tensor.dtype in _FLOATING:
                return tensor
        raise _unsupported(call)

    def _arithmetic(self, node: ast.BinOp) -> _Tensor:
        """Return the result of arithmetic between a floating-point tensor and a scalar, or of `a + a.T`."""
        matrix = self._plus_transpose(node)
        if matrix is not None:
            return matrix
        left, right = self._value(node.left), self._value(node.right)
        for tensor, other in ((left, right), (right, left)):
            is_scalar = isinstance(other, Number) or (isinstance(other, _Tensor) and not other.shape)
            if isinstance(tensor, _Tensor) and tensor.dtype in _FLOATING and is_scalar:
                return tensor
        raise _unsupported(node)

    def _plus_transpose(self, node: ast.BinOp) -> _Tensor | None:
        """Return the square floating-point matrix `a` if the node is `a + a.T` or `a.T + a`."""
        for plain, transposed in ((node.left, node.right), (node.right, node.left)):
            match plain, transposed, node.op:
                case ast.Name(id=name), ast.Attribute(value=ast.Name(id=other), attr="T"), ast.Add() if name == other:
                    matrix = self._tensor(plain)
                    sizes = [size.value for size in matrix.shape]
                    if len(sizes) == 2 and sizes[0] == sizes[1] and matrix.dtype in _FLOATING:
                        return matrix
        return None


def _dtype_named_by(node: ast.expr) -> str | None:
    return _DTYPES.get(_torch_name(node) or "")


def _cast_dtype(call: ast.Call, method: str) -> str | None:
    """Return the dtype that a call such as `.half()` or `.to(torch.half)` casts to, if it is a cast."""
    if method == "to" and len(call.args) == 1 and not call.keywords:
        return _dtype_named_by(call.args[0])
    if call.args or call.keywords:
        return None
    return _DTYPES.get(method)


def _is_size(number: Number) -> bool:
    smallest = 1 if number.constant else 0
    return isinstance(number.value, int) and number.value >= smallest
