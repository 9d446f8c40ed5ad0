"""Writes a value as Python that makes it again, or as a placeholder that says what is missing."""

import ast
import cmath
import collections
import enum
import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from operator import attrgetter
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from kernelindex.bench import arrays
from kernelindex.bench.source.definitions import (
    RESTORE_MODULE,
    RESTORE_OBJECT,
    can_be_restored,
    fields_of,
    is_own,
    is_torch_module,
    module_name,
)
from kernelindex.bench.source.script import Script, top_package
from kernelindex.bench.source.wrappers import (
    Call,
    CustomOp,
    call_that_makes,
    definition_named,
    layers_of,
    read_custom_op,
)

_MAX_DEPTH = 30
_MAX_ARRAY_SIZE = 64
_ABSOLUTE_PATH = re.compile(r"(/|~/|[A-Za-z]:\\)[^\n]*[/\\][^\n]*")
_SHORT_CALL = re.compile(r"[\w.]+(\([\w.,=' -]*\))?")
_LITERALS = (type(None), type(...), bool, int, str, bytes, range)
_MADE_BY_REPR = ("decimal", "fractions")


class ValueWriter:
    """Writes values, and adds to the script the imports and blocks that they need."""

    def __init__(self, script: Script, define: Callable[[object], str | None]) -> None:
        """`define` adds the user's function or class and returns its name. It returns None for other values."""
        self._script = script
        self._define = define
        self._open: list[int] = []
        # By `id`: the object, kept so that its id is not reused, and its name.
        self._shared: dict[int, tuple[object, str]] = {}

    def write(self, value: Any, name: str = "") -> str:
        """Return Python for the value. If it needs a block of its own, that gets `name` where possible."""
        if id(value) in self._shared:
            _, shared_name = self._shared[id(value)]
            return shared_name
        if operator := read_custom_op(value):
            return self._custom_op(value, operator)
        # A function that the value holds may use the value again. That is no cycle, since it is by name.
        outer, self._open = self._open, []
        definition = self._define(value)
        self._open = outer
        if definition is not None:
            return definition
        if id(value) in self._open or len(self._open) > _MAX_DEPTH:
            return "..."
        self._open.append(id(value))
        written = self._constant(value, name) or self._container(value) or self._callable(value)
        written = written or self._object(value, name)
        self._open.pop()
        return written

    def _constant(self, value: Any, name: str) -> str | None:
        if isinstance(value, str) and _ABSOLUTE_PATH.fullmatch(value):
            return "'<a path>'"  # The path would differ on another machine, and could name the user.
        if type(value) in _LITERALS:
            return repr(value)
        if type(value) in (float, complex):
            return self._number(value)
        if type(value) is slice:
            return f"slice({self._arguments((value.start, value.stop, value.step), {})})"
        if arrays.library_of(value):
            return self._array(value, name)
        return None

    def _number(self, value: complex) -> str:
        if cmath.isfinite(value):
            return repr(value)
        return f"{self._script.builtin(type(value).__name__)}({repr(value)!r})"

    def _array(self, array: Any, name: str) -> str:
        if not _is_small_constant(array):
            return _described_array(array)
        keywords = {"dtype": array.dtype}
        if arrays.is_tensor(array):
            keywords["device"] = array.device.type
            call = Call("torch", "tensor", (array.tolist(),), keywords)
        else:
            call = Call("numpy", "array", (array.tolist(),), keywords)
        return self._share(array, name or "array", self._call(call))

    def _share(self, value: object, name: str, written: str) -> str:
        """Give a value that can change a block of its own, so that all who use it have the same one."""
        if id(value) not in self._shared:
            name = self._script.claim(name, value)
            self._shared[id(value)] = value, name
            self._script.blocks.append(f"{name} = {written}")
        _, name = self._shared[id(value)]
        return name

    def _container(self, value: Any) -> str | None:
        if not isinstance(value, dict | tuple | list | set | frozenset):
            return None
        if isinstance(value, collections.defaultdict) and not is_own(type(value)):
            return self._call(Call("collections", "defaultdict", (value.default_factory, dict(value))))
        if type(value) is collections.Counter:
            return self._call(Call("collections", "Counter", (dict(value),)))
        if hasattr(value, "_fields"):
            return f"{self.write(type(value))}({self._arguments(value, {})})"
        if is_own(type(value)):
            return self._unrestorable(value, {"items": self._plain_container(value)})
        return self._plain_container(value)

    def _plain_container(self, value: Any) -> str:
        if isinstance(value, dict):
            pairs = [f"{self.write(key)}: {self.write(item)}" for key, item in value.items()]
            return "{" + ", ".join(pairs) + "}"
        if isinstance(value, set | frozenset):
            # The order of a set changes from one process to the next, and writing adds blocks.
            items = [self.write(item) for item in sorted(value, key=_sort_key)]
            return f"{self._script.builtin('set')}([{', '.join(sorted(items))}])"
        items = [self.write(item) for item in value]
        if isinstance(value, list):
            return f"[{', '.join(items)}]"
        if len(items) == 1:
            return f"({items[0]},)"
        return f"({', '.join(items)})"

    def _arguments(self, positional: Iterable[object], keywords: Mapping[str, object]) -> str:
        arguments = [self.write(one) for one in positional]
        for name, argument in keywords.items():
            arguments.append(f"{name}={self.write(argument)}")
        return ", ".join(arguments)

    def _call(self, call: Call) -> str:
        module = self._script.module(call.module)
        written = f"{module}.{call.name}({self._arguments(call.arguments, call.keywords)})"
        if call.decorates is None:
            return written
        return f"{written}({self.write(call.decorates)})"

    def _callable(self, value: Any) -> str | None:
        """Write a partial, a bound method, an operator or a wrapper. Return None for any other value."""
        if type(value) is functools.partial:
            keywords = dict(sorted(value.keywords.items()))
            return self._call(Call("functools", "partial", (value.func, *value.args), keywords))
        if isinstance(value, MethodType | BuiltinMethodType) and _is_an_instance(value.__self__):
            return self._method(value)
        if type(value).__name__ in ("OpOverload", "OpOverloadPacket"):
            return self._operator(value)
        if is_own(type(value)) or _public_name(value) or _qualified_name(value):
            return None
        if call := call_that_makes(value):
            return self._call(call)
        inner = layers_of(value)[1:]
        if any(_is_own_code(one) for one in inner) or hasattr(value, "_torchdynamo_orig_callable"):
            wrapped = self.write(inner[0]) if inner else "None"
            return f"wrapped({wrapped}, by={top_package(module_name(value))!r})"
        return None

    def _method(self, method: Any) -> str:
        owner = method.__self__
        if isinstance(method, MethodType) and getattr(owner, method.__name__, None) != method:
            return self._call(Call("types", "MethodType", (method.__func__, owner)))
        return f"{self.write(owner)}.{method.__name__}"

    def _operator(self, operator: Any) -> str:
        """Write a member of `torch.ops`."""
        packet = getattr(operator, "overloadpacket", operator)
        namespace, _, name = packet._qualified_op_name.partition("::")
        if namespace == "aten":
            written = f"{self._script.module('torch')}.ops.aten.{name}"
        elif definition := definition_named(packet._qualified_op_name):
            written = f"{self.write(definition)}._opoverload.overloadpacket"
        else:
            return self._script.gap(f"torch.ops.{namespace}.{name}")
        return written if operator is packet else f"{written}.{operator._overloadname}"

    def _custom_op(self, value: object, operator: CustomOp) -> str:
        name = self._script.claim(operator.name, value)
        self._shared[id(value)] = value, name
        # All operators of a process share one table. The module's name keeps two kernels' operators apart.
        qualified_name = f"__name__ + {f'_{operator.namespace}::{operator.name}'!r}"
        arguments = self._arguments([operator.function], operator.keywords)
        lines = [f"{name} = {self._script.module('torch')}.library.{operator.maker}({qualified_name}, {arguments})"]
        for one in operator.registrations:
            lines.append(f"{name}.{one.method}({self._arguments(one.arguments, one.keywords)})")
        self._script.blocks.append("\n".join(lines))
        return name

    def _object(self, value: Any, name: str) -> str:
        """Write an instance, or something that belongs to a library."""
        if isinstance(value, enum.Enum):
            return f"{self.write(type(value))}({self.write(value.value)})"
        if is_own(type(value)) or is_torch_module(value):
            return self._instance(value, name)
        if isinstance(value, ModuleType):
            return self._script.gap(value.__name__) if is_own(value) else self._script.module(value.__name__)
        return self._library_value(value) or self._library_callable(value) or self._other(value)

    def _instance(self, value: Any, name: str) -> str:
        if not can_be_restored(value):
            return self._unrestorable_instance(value)
        fields = fields_of(value)
        if is_torch_module(value):
            helper = self._helper("restore_module", RESTORE_MODULE)
            buffers = {key: fields.pop(key) for key in value._buffers}
            arguments = self._arguments((type(value), fields, buffers), {})
        else:
            helper = self._helper("restore", RESTORE_OBJECT)
            arguments = self._arguments((type(value), fields), {})
        return self._share(value, name or f"the_{type(value).__name__.lower()}", f"{helper}({arguments})")

    def _unrestorable_instance(self, value: object) -> str:
        fields = fields_of(value)
        return self._unrestorable(value, {key: self.write(one) for key, one in fields.items()})

    def _unrestorable(self, value: object, written_fields: dict[str, str]) -> str:
        kind = self.write(type(value)) if is_own(type(value)) else repr(type(value).__name__)
        pairs = ", ".join(f"{key!r}: {written}" for key, written in written_fields.items())
        return f"instance({kind}, {{{pairs}}})"

    def _helper(self, name: str, template: str) -> str:
        name = self._script.claim(name, template)
        torch = self._script.module("torch") if "{torch}" in template else ""
        block = template.format(name=name, torch=torch)
        if block not in self._script.blocks:
            self._script.blocks.append(block)
        return name

    def _library_value(self, value: Any) -> str | None:
        """Write a dtype, a device, a NumPy number or their like. Return None for any other value."""
        package = top_package(type(value).__module__)
        kind = type(value).__name__
        if package == "torch" and kind in ("dtype", "layout", "memory_format", "Tag"):
            return self._script.module("torch") + str(value).removeprefix("torch").replace("Tag.", ".Tag.")
        if package == "torch" and kind == "device":
            return self._call(Call("torch", "device", (str(value),)))
        if package == "numpy":
            return self._numpy_value(value)
        if package in _MADE_BY_REPR:
            # Its text starts with the name of its class.
            kind = self._script.claim(kind, type(value))
            self._script.assign(kind, type(value), lambda: self.write(type(value)))
            return kind + repr(value).removeprefix(type(value).__name__)
        if type(value) is SimpleNamespace:
            return self._call(Call("types", "SimpleNamespace", keywords=vars(value)))
        return None

    def _numpy_value(self, value: Any) -> str | None:
        numpy = sys.modules["numpy"]
        if isinstance(value, numpy.dtype) and _is_plain_dtype(value):
            return self._call(Call("numpy", "dtype", (value.name,)))
        if not (isinstance(value, numpy.generic) and _is_plain_dtype(value.dtype)):
            return None
        alias = self._script.claim("np", numpy)
        self._script.imports.add(f"import numpy as {alias}")
        # A number is rounded twice on its way from a short text, so check that the text gives it back.
        is_exact = numpy.isfinite(value) and type(value)(ast.literal_eval(str(value))) == value
        if is_exact and repr(value).startswith("np."):
            return alias + repr(value).removeprefix("np")
        return f"{alias}.{value.dtype.name}({self.write(value.item())})"

    def _library_callable(self, value: Any) -> str | None:
        module = module_name(value)
        name = getattr(value, "__name__", None) if callable(value) else None
        if module.startswith("ctypes") or is_own(value) or (name and module not in sys.modules):
            return self._script.gap(str(name or type(value).__name__))
        if not name:
            return None
        # The name must lead back to the value. That of a closure does not, nor that of an unknown wrapper.
        if found := _public_name(value) or _qualified_name(value):
            place, dotted_name = found
            return f"{self._script.module(place)}.{dotted_name}"
        inner = layers_of(value)[1:]
        made_from = self.write(inner[0]) if inner else repr(name)
        return f"wrapped({made_from}, by={top_package(module)!r})"

    def _other(self, value: Any) -> str:
        kind = type(value).__name__
        written = repr(value)
        if _is_short_call(written):
            return f"instance({kind!r}, {written!r})"
        if callable(value):
            return self._script.gap(kind)
        return f"instance({kind!r}, ...)"


class UnusedValueWriter(ValueWriter):
    """Writes a global that only shares its name with a local variable. Nothing needs its arrays' values."""

    def _array(self, array: Any, name: str) -> str:
        return _described_array(array)


class CommentWriter(UnusedValueWriter):
    """Writes values for a comment. Digests cover the comment, so these forms cannot change."""

    def _number(self, value: complex) -> str:
        return repr(value)

    def _container(self, value: Any) -> str | None:
        if isinstance(value, dict | tuple | list | set | frozenset):
            return self._plain_container(value)
        return None

    def _object(self, value: Any, name: str) -> str:
        written = repr(value)
        is_short = _is_short_call(written)
        if is_own(type(value)) or (is_torch_module(value) and not is_short):
            return self._unrestorable_instance(value)
        return self._library_callable(value) or (written if is_short else self._other(value))


def is_plain(value: object, depth: int = 0) -> bool:
    """Return whether a value is data of Python, NumPy or PyTorch: a number, text, a dtype, an array, or a list."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, tuple | list | set | frozenset):
        return depth < _MAX_DEPTH and all(is_plain(item, depth + 1) for item in value)
    if type(value) in (*_LITERALS, float, complex, slice) or arrays.library_of(value):
        return True
    package = top_package(type(value).__module__)
    if package == "numpy":
        return isinstance(value, sys.modules["numpy"].generic | sys.modules["numpy"].dtype)
    return package == "torch" and type(value).__name__ in ("dtype", "device")


def _is_short_call(written: str) -> bool:
    """Return whether a `repr` is as plain as `dtype('float16')`. A path is not, since it could name the user."""
    return _SHORT_CALL.fullmatch(written) is not None and "Path(" not in written


def _described_array(array: Any) -> str:
    return f"'<an array of {arrays.dtype_of(array)} {list(array.shape)}>'"


def _is_small_constant(array: Any) -> bool:
    """Return whether a list of the values makes the same array. Weights and views are never stored."""
    if arrays.is_tensor(array):
        torch = sys.modules["torch"]
        if type(array) is not torch.Tensor or array.requires_grad or array.layout != torch.strided:
            return False
        is_ordinary = array._base is None and not (array.is_meta or array.is_quantized or array.is_nested)
        size = array.numel()
    else:
        is_ordinary = type(array) is sys.modules["numpy"].ndarray and array.base is None
        is_ordinary = is_ordinary and _is_plain_dtype(array.dtype)
        size = array.size
    return is_ordinary and 0 < size <= _MAX_ARRAY_SIZE and arrays.layout_of(array).strides is None


def _is_plain_dtype(dtype: Any) -> bool:
    return dtype.kind in "biufc" and dtype.isnative and dtype.char not in "gG" and dtype.isbuiltin == 1


def _sort_key(item: object) -> str:
    return str(getattr(item, "__qualname__", None) or repr(item))


def _is_own_code(value: object) -> bool:
    return is_own(value if isinstance(value, FunctionType) else type(value))


def _is_an_instance(owner: object) -> bool:
    """Return whether a method's `__self__` is a real instance.

    A built-in function has a `__self__` too, which is its module or a pybind11 record.
    """
    if owner is None or isinstance(owner, ModuleType):
        return False
    return not type(owner).__name__.startswith(("PyCapsule", "pybind11"))


def _modules_of(value: Any) -> list[str]:
    """Return the installed modules that may hold a function: its own, and that of what it wraps."""
    names = [module_name(value)]
    with suppress(ValueError):
        names.append(module_name(inspect.unwrap(value)))
    return [name for name in names if name in sys.modules and not is_own(sys.modules[name])]


def _public_name(value: Any) -> tuple[str, str] | None:
    """Return the module and the name under which a library offers this function or class."""
    name = getattr(value, "__name__", None)
    if not (callable(value) and isinstance(name, str)):
        return None
    module = module_name(value)
    if module not in _modules_of(value):
        return None
    top = top_package(module)
    # Try public modules first, since libraries move private ones from release to release.
    for place in (top, f"{top}.nn.functional", f"{top}.linalg", module):
        if getattr(sys.modules.get(place), name, None) is value:
            return place, name
    return None


def _qualified_name(value: Any) -> tuple[str, str] | None:
    """Like `_public_name`, for a method, or for a function that a library offers under another name."""
    if not (callable(value) and hasattr(value, "__name__")):
        return None
    qualified_name = str(getattr(value, "__qualname__", value.__name__))
    modules = _modules_of(value)
    for module in reversed(modules):
        with suppress(AttributeError):
            if attrgetter(qualified_name)(sys.modules[module]) is value:
                return module, qualified_name
    for module in modules:
        top = top_package(module)
        for place in (top, f"{top}.nn.functional", f"{top}.linalg", f"{top}.special", f"{top}.fft", module):
            members = vars(sys.modules[place]) if place in sys.modules else {}
            names = sorted(name for name, member in members.items() if member is value)
            if names:
                return place, names[0]
    return None
