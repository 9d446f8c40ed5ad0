"""Describes what the docs promise to programs, and compares that with the snapshot of a release.

To take the snapshot of a new release, run this in a checkout of it:

    python -m tests.released.interface > tests/released/interface.json
"""

import dataclasses
import importlib
import inspect
import json
import typing
from pathlib import Path

import click

from kernelindex.cli import main
from kernelindex.format.schemas import all_schemas
from kernelindex.index.export import COLUMNS

SNAPSHOT = Path(__file__).with_name("interface.json")
MODULES = ("kernelindex", "kernelindex.commands", "kernelindex.results", "kernelindex.record")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def parameters_of(value):
    """Return each parameter as [name, kind] or [name, kind, default], or None where `value` has no signature."""
    if not inspect.isfunction(value.__init__ if inspect.isclass(value) else value):
        return None
    parameters = []
    for parameter in inspect.signature(value).parameters.values():
        described = [parameter.name, parameter.kind.name]
        if parameter.default is not parameter.empty:
            is_literal = isinstance(parameter.default, str | int | float | None) or parameter.default == ()
            described.append(repr(parameter.default) if is_literal else "...")
        parameters.append(described)
    return parameters


def dataclass_in(hint):
    """Return the dataclass that a field holds, alone or in a collection, or None."""
    if dataclasses.is_dataclass(hint):
        return hint
    return next(filter(None, map(dataclass_in, typing.get_args(hint))), None)


def field_paths(cls, address, seen):
    """Yield the address of each field of a result, and of the dataclasses inside it, whatever those are called."""
    seen.add(cls)
    for name, hint in typing.get_type_hints(cls).items():
        yield f"{address}.{name}"
        inner = dataclass_in(hint)
        if inner and inner not in seen:
            yield from field_paths(inner, f"{address}.{name}", seen)


def python_names():
    """Return each documented name, with its parameters if it is for calling."""
    results = importlib.import_module("kernelindex.results")
    seen = {getattr(results, name) for name in results.__all__}
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value, address = getattr(module, name), f"{module.__name__}:{name}"
            found[address] = None if module is results else parameters_of(value)
            if dataclasses.is_dataclass(value):
                found |= dict.fromkeys(field_paths(value, address, seen))
            if inspect.isclass(value) and module is not results:
                for member_name, member in vars(value).items():
                    if not member_name.startswith("_"):
                        found[f"{address}.{member_name}"] = parameters_of(member)
    return found


def look_up(address):
    """Find a name as a program would. Raises AttributeError if it is gone."""
    module_name, _, path = address.partition(":")
    value = importlib.import_module(module_name)
    for name in path.split("."):
        hints = typing.get_type_hints(value) if dataclasses.is_dataclass(value) else {}
        value = dataclass_in(hints[name]) if name in hints else getattr(value, name)
    return value


def subcommands(command):
    names = command.list_commands(None) if isinstance(command, click.Group) else ()
    return {name: command.get_command(None, name) for name in names}


def command_line(command=main, words="kernelindex"):
    """Return every option and argument of every command, by the words that reach it."""
    found = {words: {}}
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    for parameter in command.params:
        default = parameter.default if isinstance(parameter.default, str | int | float) else None
        described = {
            "required": parameter.required,
            "flag": getattr(parameter, "is_flag", False),
            "repeats": parameter.multiple or parameter.nargs == -1,
            "default": default,
            "choices": list(getattr(parameter.type, "choices", ())),
        }
        spellings = [f"argument {arguments.index(parameter) + 1}"] if parameter in arguments else parameter.opts
        for spelling in spellings:
            found[f"{words} {spelling}"] = described
    for name, below in subcommands(command).items():
        found |= command_line(below, f"{words} {name}")
    return found


def schema_fields(node, file, seen):
    """Yield the name of each field that a part of a schema has, through its references."""
    if isinstance(node, list):
        for item in node:
            yield from schema_fields(item, file, seen)
    elif isinstance(node, dict):
        yield from node.get("properties", ())
        yield from schema_fields([*node.get("properties", {}).values()], file, seen)
        yield from schema_fields([value for key, value in node.items() if key != "properties"], file, seen)
        other_file, _, fragment = node.get("$ref", "").partition("#")
        file = other_file or file
        if "$ref" in node and (file, fragment) not in seen:
            seen.add((file, fragment))
            target = all_schemas()[file]
            for part in fragment.split("/")[1:]:
                target = target[part]
            yield from schema_fields(target, file, seen)


def json_fields():
    """Return the fields of every schema, and the export's columns. A command's JSON is its dataclass's fields."""
    found = {name: sorted(set(schema_fields(schema, name, set()))) for name, schema in all_schemas().items()}
    return found | {"export": [f"column {number}: {name}" for number, name in enumerate(COLUMNS, 1)]}


def signature_breaks(released, current):
    """Yield each way in which a call that fitted the released parameters would not fit the current ones."""
    if current is None:
        yield "can no longer be called"
        return
    by_name = {parameter[0]: parameter for parameter in current}
    for position, (name, kind, *default) in enumerate(released):
        now = by_name.pop(name, None)
        if now is None:
            yield f"lost the parameter {name}"
        elif kind in POSITIONAL and (current.index(now) != position or now[1] not in (kind, POSITIONAL[1])):
            yield f"moved the parameter {name}"
        elif default and now[2:] != default:
            yield f"changed the default of {name}"
    for name, kind, *default in by_name.values():
        if not default and not kind.startswith("VAR_"):
            yield f"has the new required parameter {name}"


def python_breaks(released):
    for address, parameters in released.items():
        try:
            value = look_up(address)
        except AttributeError:
            yield f"{address} is gone"
            continue
        if parameters is not None:
            yield from (f"{address} {problem}" for problem in signature_breaks(parameters, parameters_of(value)))


def command_line_breaks(released):
    current = command_line()
    for words, before in released.items():
        now = current.get(words)
        if now is None:
            yield f"`{words}` is gone"
        elif before and not accepts_as_much(before, now):
            yield f"`{words}` was {before}, and is {now}"
    for words, now in current.items():
        command = words.partition(" -")[0].partition(" argument ")[0]
        if words not in released and command in released and now.get("required"):
            yield f"`{words}` is new and required"


def accepts_as_much(before, now):
    return (
        (now["flag"], now["default"]) == (before["flag"], before["default"])
        and now["required"] <= before["required"]
        and now["repeats"] >= before["repeats"]
        and (not now["choices"] or set() < set(before["choices"]) <= set(now["choices"]))
    )


def json_breaks(released):
    current = json_fields()
    for file, fields in released.items():
        yield from (f"{file} {field} is gone" for field in fields if field not in current.get(file, ()))


def snapshot_text():
    """Write one entry a line, so that two snapshots can be compared with `diff`."""
    sections = {"python": python_names(), "commandLine": command_line(), "json": json_fields()}
    written = []
    for title, entries in sections.items():
        lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items()]
        written.append(f'"{title}": {{\n' + ",\n".join(lines) + "\n}")
    return "{\n" + ",\n".join(written) + "\n}"


if __name__ == "__main__":
    print(snapshot_text())
