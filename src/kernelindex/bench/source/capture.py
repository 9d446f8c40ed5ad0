"""Captures a callable's code as one text, with each of the user's functions, classes and constants that it uses."""

import ast
import builtins
import dataclasses
import enum
import functools
import inspect
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from kernelindex.bench import arrays
from kernelindex.bench.source.definitions import (
    Variable,
    code_objects,
    defaults_of,
    fingerprint,
    functions_of,
    is_own,
    module_name,
    text_of,
    unsettled_names,
    variables_of,
)
from kernelindex.bench.source.scopes import EditedText, FunctionNode, OuterName, default_nodes, outer_names
from kernelindex.bench.source.script import ENTRY, Script, top_package
from kernelindex.bench.source.values import CommentWriter, UnusedValueWriter, ValueWriter, is_plain
from kernelindex.bench.source.wrappers import decorators_make, definition_named, layers_of

# Finds the default arguments, class attributes and bases whose text would now give another value.
#
# Python evaluated them once, at the definition. The variables that they name may have changed or gone since.


def stale_expressions(
    thing: FunctionType | type, definition: FunctionNode | ast.ClassDef, variables: dict[str, Variable]
) -> Iterator[tuple[ast.expr, object]]:
    """Yield each such expression with the value that it should have."""
    scope = {name: variable.value for name, variable in variables.items()}
    members = dict(vars(thing)) if isinstance(thing, type) else {}
    for node, value, is_default in _evaluated(thing, definition):
        names = {use.node.id for use in outer_names(node)}
        if is_plain(value) or not any(isinstance(one, ast.Call | ast.Lambda) for one in ast.walk(node)):
            # A class's attribute comes before a global only for what follows it, such as a method's default.
            is_stale = not _gives(node, value, scope | members if is_default else members | scope)
        else:
            # The call is not repeated here, since it may open a file or build a model.
            is_stale = bool(names & unsettled_names(thing))
        if is_stale:
            yield node, value


def _evaluated(thing: Any, definition: FunctionNode | ast.ClassDef) -> Iterator[tuple[ast.expr, object, bool]]:
    """Yield each expression that the definition evaluated, its value, and whether it is a default argument."""
    if not isinstance(definition, ast.ClassDef):
        for node, value in zip(default_nodes(definition), defaults_of(thing), strict=False):
            yield node, value, True
        return
    for node, base in zip(definition.bases, thing.__bases__, strict=False):
        if isinstance(node, ast.Name) and node.id in unsettled_names(thing):
            yield node, base, False
    names = [getattr(statement, "name", None) or _target(statement) for statement in definition.body]
    for name, statement in zip(names, definition.body, strict=True):
        if name is None or name not in vars(thing) or names.count(name) > 1:
            continue
        member = vars(thing)[name]
        if isinstance(statement, ast.FunctionDef):
            function = layers_of(member)[-1]
            if isinstance(function, FunctionType) and is_own(function):
                yield from _evaluated(function, statement)
        elif (assigned := getattr(statement, "value", None)) and _is_kept_as_written(thing, member, assigned):
            yield assigned, member, False


def _target(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


def _is_kept_as_written(cls: type, member: object, node: ast.expr) -> bool:
    """Return False where the class has put something else in place of an attribute's value."""
    if issubclass(cls, enum.Enum | tuple) or inspect.isdatadescriptor(member):
        return False
    return not (dataclasses.is_dataclass(cls) and "field(" in ast.unparse(node))


def _gives(node: ast.expr, value: object, scope: dict[str, Any]) -> bool:
    try:
        return _are_equal(eval(compile(ast.Expression(node), "<default>", "eval"), scope), value)
    except Exception:  # It is the user's expression, and a name in it may be gone.
        return False


def _are_equal(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if arrays.library_of(first):
        same_kind = (first.shape, first.dtype) == (second.shape, second.dtype)
        return same_kind and arrays.are_identical(first, second)
    if isinstance(first, tuple | list):
        return len(first) == len(second) and all(map(_are_equal, first, second))
    if isinstance(first, float):
        return repr(first) == repr(second)
    return bool(first == second)


# Captures a callable's code as one text, with each of the user's functions, classes and constants that it uses.
#
# The rest of its file is left out. So an edit there changes no digest, and nothing is published by accident.
# The text is a module that ends in `kernel = …`. What cannot be stored is a placeholder, which `stored_code` finds.


@dataclass(frozen=True)
class CapturedSource:
    text: str
    gaps: tuple[str, ...]
    """The names of the things that it uses whose code Python cannot show."""
    library: str | None
    """The installed package that the callable belongs to, if none of its code is the user's."""
    packages: tuple[str, ...]
    """The packages that it imports, except the standard library."""

    @property
    def code(self) -> bytes:
        """The text as it is stored and hashed."""
        return self.text.encode(errors="backslashreplace")


def capture(function: object) -> CapturedSource:
    reader = _Reader(function, set())
    entry = reader.values.write(function)
    if reader.assigned:
        # Start again, now that it is known which variables must not share a name with an equal one.
        reader = _Reader(function, reader.assigned)
        entry = reader.values.write(function)

    script = reader.script
    library = None
    if not script.has_own_code:
        called = function.func if isinstance(function, functools.partial) else function
        library = top_package(module_name(called))
    return CapturedSource(script.text(entry), tuple(script.gaps), library, script.packages())


class _Reader:
    """Adds the user's functions and classes to a script, each with the variables that it uses."""

    def __init__(self, entry: object, assigned: set[tuple[int, str]]) -> None:
        self.script = Script()
        self.values = ValueWriter(self.script, self._define)
        self.assigned = assigned
        """The places of the variables that the code assigns to, with `global` or `nonlocal`."""
        self._entry = entry
        self._unused_values = UnusedValueWriter(self.script, self._define)
        self._comments = CommentWriter(self.script, self._define)
        # By `id`: the object, kept so that its id is not reused, and the Python that refers to it.
        self._defined: dict[int, tuple[object, str]] = {}
        self._lambdas: set[int] = set()
        self._empty_containers: dict[int, str] = {}

    def _define(self, value: object) -> str | None:
        """Add the user's function or class once. Return its name, a lambda's text, or None for any other value."""
        if id(value) in self._defined:
            _, reference = self._defined[id(value)]
            return reference
        if not (callable(value) or hasattr(value, "fn")):
            return None
        layers = layers_of(value)
        for position, layer in reversed(list(enumerate(layers))):
            source = _source_of(layer) if isinstance(layer, FunctionType) and is_own(layer) else None
            decorators = getattr(source.node, "decorator_list", None) if source else None
            if decorators and decorators_make(layer, decorators, layers[:position]):
                return self._add_definition(value, layer, source)
        if not (isinstance(value, FunctionType | type) and is_own(value)):
            return None
        source = _source_of(value)
        if source and isinstance(value, FunctionType) and getattr(source.node, "decorator_list", None):
            source.remove_decorators()
        return self._add_definition(value, value, source)

    def _add_definition(self, value: object, thing: FunctionType | type, source: EditedText | None) -> str:
        """Add the text of `thing`, which makes `value` when it is run."""
        self.script.has_own_code = True
        name = thing.__code__.co_name if isinstance(thing, FunctionType) else thing.__name__
        if source is None:
            return self._add_fingerprint(thing, name)
        if isinstance(source.node, ast.Lambda):
            # A lambda is written where it is used.
            # One that calls itself comes here again, and has its defaults written only once.
            is_first_visit = id(thing) not in self._lambdas
            self._lambdas.add(id(thing))
            self._bind_names(thing, source)
            if is_first_visit:
                self._add_defaults(thing)
            self._defined[id(value)] = value, source.text()
            return source.text()
        name = self.script.claim(source.node.name, value)
        source.rename(name)
        # Note it before following its names, since it may refer to itself.
        self._defined[id(value)] = value, name
        self._bind_names(thing, source)
        self._add_defaults(thing)
        self.script.blocks.append(source.text())
        return name

    def _add_fingerprint(self, thing: FunctionType | type, name: str) -> str:
        """Add what tells this code from other code, where Python has not kept its text."""
        self._defined[id(thing)] = thing, name
        self.script.gap(name)
        variables = variables_of(thing)
        _, used_names = _names_in_bytecode(thing)
        for used in sorted(used_names & variables.keys()):
            self._bind(variables[used], self.values)
        self._add_defaults(thing)
        self.script.blocks.append(f"# {name}: {fingerprint(thing)}")
        return name

    def _add_defaults(self, thing: FunctionType | type) -> None:
        """Write the values of default arguments, since the names that gave them may be gone."""
        for function in functions_of(thing):
            if defaults := defaults_of(function):
                written = self._comments.write(defaults)
                self.script.blocks.append(f"# Defaults of {function.__code__.co_name}: {written}")

    def _bind_names(self, thing: FunctionType | type, source: EditedText) -> None:
        """Define each global or enclosed name that a function or a class uses."""
        variables = variables_of(thing)
        for node, value in stale_expressions(thing, source.node, variables):
            source.replace(node, self.values.write(value))
        uses = [use for use in outer_names(source.tree) if not source.is_replaced(use.node)]
        if isinstance(thing, type):
            uses = _without_lost_names(thing, uses, variables, source)
        renamed = self._bind_assigned(uses, variables, source)

        by_chain: dict[tuple[str, ...], list[OuterName]] = {chain: [] for chain in _local_chains(source, uses)}
        for use in uses:
            if use.is_read:
                by_chain.setdefault(use.chain, []).append(use)
        local_names, used_names = _names_in_bytecode(thing)
        for chain, group in sorted(by_chain.items()):
            name = chain[0]
            if group:
                self._bind_uses(group, variables, source)
            elif name in variables and (name in used_names or name not in local_names):
                self._bind_unused(variables[name])
        _rewrite_declarations(source, renamed, variables)

    def _bind_assigned(
        self, uses: list[OuterName], variables: dict[str, Variable], source: EditedText
    ) -> dict[str, str]:
        """Name the variables that the text assigns to. Return the new name of each."""
        renamed = {}
        for use in uses:
            name = use.node.id
            if use.is_deferred and not use.is_read and name in variables:
                self.assigned.add(variables[name].place)
                renamed[name] = self._claim(variables[name], source.identifiers() - {name})
                source.replace(use.node, renamed[name])
        return renamed

    def _bind_uses(self, uses: list[OuterName], variables: dict[str, Variable], source: EditedText) -> None:
        """Define one dotted name, and change the text where it has to get another name."""
        name, *attributes = uses[0].chain
        if name not in variables:
            if hasattr(builtins, name) and not name.startswith("__"):
                self._replace(uses, 0, self.script.builtin(name), source)
            return
        variable, length = self._follow(variables[name], attributes)
        avoid = source.identifiers() - {name}
        if length:
            # The last part becomes a plain name, which no variable of this text may hide.
            avoid = source.own_names()
            if any(not isinstance(use.attributes[length - 1].ctx, ast.Load) for use in uses):
                return  # It assigns to another module's variable. The name stays undefined.
        self._replace(uses, length, self._bind(variable, self.values, avoid), source)

    def _replace(self, uses: list[OuterName], length: int, name: str, source: EditedText) -> None:
        for use in uses:
            if length:
                source.replace(use.attributes[length - 1], name)
            elif name != use.node.id:
                source.replace(use.node, name)

    def _follow(self, variable: Variable, attributes: list[str]) -> tuple[Variable, int]:
        """Follow a dotted name through the user's modules. Return where it leads, and after how many dots."""
        torch: Any = sys.modules.get("torch")
        if torch and variable.value is torch and attributes[:1] == ["ops"] and attributes[1:2] != ["aten"]:
            if len(attributes) >= 3 and definition_named("::".join(attributes[1:3])):
                namespace = getattr(torch.ops, attributes[1])
                operator = getattr(namespace, attributes[2])
                return Variable("_".join(attributes[1:3]), operator, namespace), 3
            self.script.gap(".".join([variable.name, *attributes]))
        length = 0
        for attribute in attributes:
            module = variable.value
            if not (isinstance(module, ModuleType) and is_own(module) and hasattr(module, attribute)):
                break
            variable = Variable(attribute, getattr(module, attribute), vars(module))
            length += 1
        return variable, length

    def _bind_unused(self, variable: Variable) -> None:
        """Add a global that only shares its name with a local variable.

        Nothing reads it, but the digests of stored runs cover it. It is left out if it could stop the text.
        """
        value = variable.value
        is_library = isinstance(value, ModuleType) and not is_own(value)
        if is_plain(value) or is_library or (callable(value) and hasattr(value, "__name__")):
            self._bind(variable, self._unused_values)

    def _claim(self, variable: Variable, avoid: Collection[str] = ()) -> str:
        if variable.value is not self._entry:
            avoid = {*avoid, ENTRY}  # The last line gives that name to the entry.
        if variable.is_enclosed and _is_decorated_by_user(variable.value):
            # Under its own name, this would look like a release's faulty text that decorates it twice.
            avoid = {*avoid, variable.name}
        meaning = variable.place if variable.place in self.assigned else variable.value
        return self.script.claim(variable.name, meaning, avoid)

    def _bind(self, variable: Variable, writer: ValueWriter, avoid: Collection[str] = ()) -> str:
        """Add the import or the assignment for a variable, and return its name in the text."""
        value = variable.value
        name = self._claim(variable, avoid)
        if isinstance(value, ModuleType):
            self._import_module(name, value)
        elif variable.place in self.assigned:
            self.script.assign(name, value, lambda: writer.write(value))
        elif type(value) in (list, dict, set) and not value:
            # An empty container is there to be filled, so two names for it must share it.
            first_name = self._empty_containers.setdefault(id(value), name)
            self.script.assign(name, value, lambda: writer.write(value) if first_name == name else first_name)
        else:
            self.script.assign(name, value, lambda: writer.write(value, name))
        return name

    def _import_module(self, name: str, module: ModuleType) -> None:
        if is_own(module) or sys.modules.get(module.__name__) is not module:
            self.script.assign(name, module, lambda: self.script.gap(name))
        elif name == module.__name__:
            self.script.imports.add(f"import {name}")
        else:
            self.script.imports.add(f"import {module.__name__} as {name}")


def _source_of(thing: FunctionType | type) -> EditedText | None:
    text = text_of(thing)
    try:
        return EditedText(text) if text else None
    except (SyntaxError, StopIteration):  # The file has changed since it was imported.
        return None


def _is_decorated_by_user(value: object) -> bool:
    """Return whether the value is the user's wrapper around a function whose text has a decorator."""
    if not (isinstance(value, FunctionType) and is_own(value)):
        return False
    innermost = layers_of(value)[-1]
    if innermost is value or not isinstance(innermost, FunctionType):
        return False
    return (text_of(innermost) or "").startswith("@")


def _without_lost_names(
    cls: type, uses: list[OuterName], variables: dict[str, Variable], source: EditedText
) -> list[OuterName]:
    """Put a placeholder where a class statement read a variable whose value at that time is not known."""
    unsettled = unsettled_names(cls)
    kept = []
    for use in uses:
        name = use.node.id
        is_enclosed = name in variables and variables[name].is_enclosed
        if name in unsettled and not (use.is_deferred or use.is_annotation or is_enclosed):
            source.replace(use.node, f"unknown({name!r})")
        else:
            kept.append(use)
    return kept


def _rewrite_declarations(source: EditedText, renamed: dict[str, str], variables: dict[str, Variable]) -> None:
    """Make `global` and `nonlocal` statements fit the text, in which an enclosed variable is a global."""
    for node in ast.walk(source.tree):
        if not isinstance(node, ast.Global | ast.Nonlocal):
            continue
        outer = node.names
        if isinstance(node, ast.Nonlocal):
            outer = [name for name in node.names if name in variables and variables[name].is_enclosed]
        inner = [name for name in node.names if name not in outer]
        names = [renamed.get(name, name) for name in outer]
        if outer and (names != node.names or isinstance(node, ast.Nonlocal)):
            statement = f"global {', '.join(names)}"
            source.replace(node, f"{statement}; nonlocal {', '.join(inner)}" if inner else statement)


def _names_in_bytecode(thing: FunctionType | type) -> tuple[set[str], set[str]]:
    """Return the names of the local variables, and those of the other variables and the attributes."""
    local_names: set[str] = set()
    used_names: set[str] = set()
    for function in functions_of(thing):
        for code in code_objects(function.__code__):
            local_names.update(code.co_varnames)
            used_names.update(code.co_names, code.co_freevars)
    return local_names, used_names


def _local_chains(source: EditedText, outer: list[OuterName]) -> set[tuple[str, ...]]:
    """Return the local variables that the text reads, each as a chain of one name."""
    outer_ids = {use.node.id for use in outer}
    chains: set[tuple[str, ...]] = set()
    for node in ast.walk(source.tree):
        if not (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)):
            continue
        if node.id not in outer_ids and not source.is_replaced(node):
            chains.add((node.id,))
    return chains
