"""Finds where a function or a class was written, its source text, and the variables around it."""

import ast
import inspect
import linecache
import sys
import sysconfig
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import CellType, CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from kernelindex.bench.source.scopes import FunctionNode, bound_names, local_names, nodes_in_scope, parsed_or_empty
from kernelindex.format.digests import digest_of_bytes

_INSTALLED = ("site-packages", "dist-packages")

# A start and an end in the source, each as a line and a column.
_Span = tuple[tuple[int, int], tuple[int, int]]

# Both go into the captured text. They do not call `__init__`, whose arguments are gone.
RESTORE_OBJECT = """\
def {name}(cls, fields):
    value = object.__new__(cls)
    for name, field in fields.items():
        object.__setattr__(value, name, field)
    return value"""
RESTORE_MODULE = """\
def {name}(cls, fields, buffers):
    module = object.__new__(cls)
    {torch}.nn.Module.__init__(module)
    for name, buffer in buffers.items():
        module.register_buffer(name, buffer)
    for name, field in fields.items():
        setattr(module, name, field)
    return module"""

_BASES_WITHOUT_STATE = ("object", "ABC", "Generic", "Protocol")


@dataclass(frozen=True)
class Variable:
    """A global, or a variable of an enclosing function."""

    name: str
    value: Any
    home: object
    """What holds it: its module's dictionary, or its cell."""

    @property
    def place(self) -> tuple[int, str]:
        return id(self.home), self.name

    @property
    def is_enclosed(self) -> bool:
        return isinstance(self.home, CellType)


def module_name(thing: object) -> str:
    if isinstance(thing, FunctionType):
        # Not `__module__`, which a wrapper copies from the function that it wraps.
        return str(thing.__globals__.get("__name__"))
    owner = getattr(thing, "__objclass__", thing)  # For a built-in method, its class.
    return str(getattr(owner, "__module__", None) or type(thing).__module__)


def is_own(thing: object) -> bool:
    """Return whether a module, or the module that defines `thing`, is the user's own code.

    Installed packages and the standard library are not.
    """
    if isinstance(thing, FunctionType):
        filename = thing.__code__.co_filename
        return not filename.startswith("<frozen") and _is_own_file(filename)
    if isinstance(thing, ModuleType):
        return _is_own_module(thing)
    module = sys.modules.get(getattr(thing, "__module__", None) or "")
    return module is not None and _is_own_module(module)


def _is_own_module(module: ModuleType) -> bool:
    location = vars(module).get("__file__")
    if not location:  # A namespace package has folders, but no file.
        folders = vars(module).get("__path__") or ()
        location = next(iter(folders), None)
    if not location:
        return module.__name__ == "__main__"
    return _is_own_file(str(location))


def _is_own_file(file: str) -> bool:
    path = Path(file)
    if any(part in _INSTALLED for part in path.parts):
        return False
    return not path.is_relative_to(sysconfig.get_path("stdlib"))


def text_of(thing: FunctionType | type) -> str | None:
    """Return the source text, or None if Python has not kept it, as for code typed at a prompt."""
    if isinstance(thing, FunctionType) and thing.__code__.co_name == "<lambda>":
        return _lambda_text(thing.__code__)
    with suppress(OSError, TypeError, SyntaxError):
        lines, _ = _source_lines(thing)
        return _dedented("".join(lines)).rstrip()
    return None


def _source_lines(thing: FunctionType | type) -> tuple[list[str], int]:
    """Return the lines of a definition, and the number of the first. Raises OSError or TypeError."""
    if isinstance(thing, FunctionType):
        # Given a decorator's wrapper and not its code, `inspect` returns the wrapped function's text.
        return inspect.getsourcelines(thing.__code__)
    # `inspect` returns the first class of that name in the file. A method's line finds the right one.
    for function in functions_of(thing):
        code = function.__code__
        if code.co_qualname != f"{thing.__qualname__}.{code.co_name}":
            continue
        lines = linecache.getlines(code.co_filename)
        for node in reversed(_nodes_around("".join(lines), code.co_firstlineno)):
            if isinstance(node, ast.ClassDef) and node.name == thing.__name__:
                first = _first_line(node)
                return inspect.getblock(lines[first - 1 :]), first
    return inspect.getsourcelines(thing)


def _dedented(text: str) -> str:
    """Remove the text's indentation, unless that would change a string of several lines."""
    dedented = textwrap.dedent(text)
    if dedented == text or dedented[0].isspace():
        return text
    original = f"if True:\n{text}" if text[0].isspace() else text
    return dedented if _strings(dedented) == _strings(original) else text


def _strings(text: str) -> list[str]:
    """Return the strings in a text, except docstrings."""
    nodes = list(ast.walk(ast.parse(text)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = [node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    return sorted(repr(node.value) for node in constants if isinstance(node.value, str | bytes))


def unsettled_names(thing: FunctionType | type) -> set[str]:
    """Return the names that may have had another value when a definition ran than its module has now.

    They are the variables of the functions around it, and those that a loop around it or a later line assigns.
    """
    try:
        _, line = _source_lines(thing)
        file = inspect.getfile(thing.__code__ if isinstance(thing, FunctionType) else thing)
    except (OSError, TypeError, SyntaxError):
        return set()
    source = "".join(linecache.getlines(file))
    names = set()
    for node in _nodes_around(source, line):
        if isinstance(node, FunctionNode) and _first_line(node) < line:
            names |= local_names(node)
        elif isinstance(node, ast.For | ast.While):
            assigned = nodes_in_scope([node])
            names |= bound_names(one for one in assigned if isinstance(one, ast.Name | ast.FunctionDef))
    # A definition inside a function can run at any time, so there a name counts only if it is assigned twice.
    seen = set()
    is_nested = "<locals>" in (thing.__code__.co_qualname if isinstance(thing, FunctionType) else thing.__qualname__)
    for name, assigned_at in _assignments(source):
        if assigned_at > line and (name in seen or not is_nested):
            names.add(name)
        seen.add(name)
    return names


@lru_cache(maxsize=8)
def _assignments(source: str) -> list[tuple[str, int]]:
    """Return each global that a file assigns or defines, with the line, in the order of the lines."""
    found = []
    for node in nodes_in_scope(_tree(source).body):
        if isinstance(node, ast.Name | ast.FunctionDef | ast.ClassDef):
            found += [(name, _first_line(node)) for name in bound_names([node])]
    return sorted(found, key=lambda assignment: assignment[1])


def _first_line(node: Any) -> int:
    """Return the line on which a node starts, counting its decorators."""
    first: int = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
    return first


@lru_cache(maxsize=256)
def _nodes_around(source: str, line: int) -> list[ast.AST]:
    """Return the statements and lambdas that cover a line, the outermost first."""
    found: list[ast.AST] = []
    for node in ast.walk(_tree(source)):
        if isinstance(node, ast.stmt | ast.Lambda) and _first_line(node) <= line <= (node.end_lineno or 0):
            found.append(node)
    return found


def functions_of(thing: FunctionType | type) -> list[FunctionType]:
    """Return the function itself, or a class's methods, including static ones and properties."""
    if isinstance(thing, FunctionType):
        return [thing]
    functions = []
    for member in vars(thing).values():
        function = getattr(member, "fget", member)  # A property.
        function = getattr(member, "__func__", function)  # A static method or a class method.
        if isinstance(function, FunctionType):
            functions.append(function)
    return functions


def defaults_of(function: FunctionType) -> list[object]:
    """Return the default arguments: the positional ones, then those that are keyword-only."""
    positional = function.__defaults__ or ()
    keyword_only = function.__kwdefaults__ or {}
    return [*positional, *keyword_only.values()]


def variables_of(thing: FunctionType | type) -> dict[str, Variable]:
    """Return the variables that the text of a function or a class can see, by name."""
    if isinstance(thing, FunctionType):
        module, functions = thing.__globals__, [thing]
    else:
        functions = _written_in(thing)
        module = functions[0].__globals__ if functions else vars(sys.modules[thing.__module__])
    variables = {name: Variable(name, value, module) for name, value in list(module.items())}
    for function in functions:
        for name, cell in _filled_cells(function).items():
            variables[name] = Variable(name, cell.cell_contents, cell)
    return variables


def _written_in(cls: type) -> list[FunctionType]:
    """Return the functions whose text is in a class's, from inside their decorators and properties."""
    functions = []
    for member in vars(cls).values():
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        with suppress(ValueError):
            function = inspect.unwrap(function)
        if isinstance(function, FunctionType) and function.__code__.co_qualname.startswith(f"{cls.__qualname__}."):
            functions.append(function)
    return functions


def closure_of(function: FunctionType) -> dict[str, Any]:
    return {name: cell.cell_contents for name, cell in _filled_cells(function).items()}


def _filled_cells(function: FunctionType) -> dict[str, CellType]:
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # An empty cell.
            _ = cell.cell_contents
            cells[name] = cell
    return cells


def code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield a code object, and all that are nested in it."""
    yield code
    for constant in code.co_consts:
        if inspect.iscode(constant):
            yield from code_objects(constant)


def fingerprint(thing: FunctionType | type) -> str:
    """Return a digest of the bytecode. It differs between versions of Python."""
    parts = []
    for function in functions_of(thing):
        for code in code_objects(function.__code__):
            constants = [_in_order(one) for one in code.co_consts if not inspect.iscode(one)]
            parts.append((code.co_code, code.co_names, constants))
    return digest_of_bytes(repr(parts).encode())


def _in_order(constant: object) -> object:
    """Sort a set, as in `x in {"a", "b"}`, whose order depends on the hash seed."""
    if isinstance(constant, frozenset):
        return sorted(repr(item) for item in constant)
    return constant


def _lambda_text(code: CodeType) -> str | None:
    """Return one lambda's text, in brackets. `inspect` gives whole lines, which may hold several."""
    source = "".join(linecache.getlines(code.co_filename))
    spans = _instruction_spans(code)
    candidates = []
    for node in _lambdas(source):
        if node.lineno == code.co_firstlineno and _body_covers(node, spans):
            candidates.append(node)
    if not candidates:
        return None
    if len(candidates) > 1 and not spans:
        return None
    innermost = max(candidates, key=lambda node: node.col_offset)
    return f"({ast.get_source_segment(source, innermost)})"


def _instruction_spans(code: CodeType) -> list[_Span]:
    """Return the part of the source that each instruction comes from, if it is not empty."""
    spans = []
    for first_line, last_line, first_column, last_column in code.co_positions():
        if (first_line, first_column) != (last_line, last_column):
            start = (first_line or 0, first_column or 0)
            end = (last_line or 0, last_column or 0)
            spans.append((start, end))
    return spans


def _body_covers(node: ast.Lambda, spans: list[_Span]) -> bool:
    body_start = (node.body.lineno, node.body.col_offset)
    body_end = (node.body.end_lineno, node.body.end_col_offset)
    return all(body_start <= start and end <= body_end for start, end in spans)


@lru_cache(maxsize=8)
def _lambdas(source: str) -> list[ast.Lambda]:
    return [node for node in ast.walk(_tree(source)) if isinstance(node, ast.Lambda)]


@lru_cache(maxsize=8)
def _tree(source: str) -> ast.Module:
    return parsed_or_empty(source)


# Reads the fields of an instance, and says whether they are enough to make it again.


def is_torch_module(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


def fields_of(value: Any) -> dict[str, Any]:
    """Return an instance's fields. For a PyTorch module they include its parameters, buffers and layers."""
    fields: dict[str, Any] = dict(getattr(value, "__dict__", {}))
    if is_torch_module(value):
        # Those that every module has differ between releases.
        common = set(vars(sys.modules["torch"].nn.Module())) - {"training"}
        own = {name: one for name, one in fields.items() if name not in common}
        return {**own, **fields["_parameters"], **fields["_buffers"], **fields["_modules"]}
    for base in type(value).__mro__:
        for name, member in vars(base).items():
            if isinstance(member, MemberDescriptorType) and is_own(base) and hasattr(value, name):
                fields[name] = getattr(value, name)
    return fields


def can_be_restored(value: Any) -> bool:
    """Return whether all the state of the instance is in its fields."""
    if is_torch_module(value):
        hooks = [one for name, one in vars(value).items() if name.endswith("_hooks")]
        has_weights = any(one is not None for one in value._parameters.values())
        is_scripted = type(value).__module__.startswith(("torch.jit", "torch.fx"))
        return not (any(hooks) or has_weights or is_scripted or vars(value).get("_compiled_call_impl"))
    return all(is_own(base) or base.__name__ in _BASES_WITHOUT_STATE for base in type(value).__mro__)
