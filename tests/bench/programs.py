"""Imports a user's program from a text, and takes its callables through `capture` and `load`."""

import importlib
import sys
import textwrap
import uuid
from pathlib import Path

from kernelindex.bench.source.capture import capture
from kernelindex.bench.source.stored_code import load, obstacles


def program(text, helpers=""):
    """Import `text` as a module. It can use `helpers`, which is a second module of the user's."""
    name = f"program_{uuid.uuid4().hex}"
    Path(f"{name}_helpers.py").write_text(textwrap.dedent(helpers))
    Path(f"{name}.py").write_text(textwrap.dedent(text).replace("HELPERS", f"{name}_helpers"), encoding="utf-8")
    sys.path.insert(0, str(Path.cwd()))
    try:
        return importlib.import_module(name)
    finally:
        sys.path.pop(0)


def stored(function):
    return capture(function).text.encode()


def reloaded(function):
    code = stored(function)
    assert (obstacles(code), capture(function).gaps) == ([], ()), code.decode()
    return load(code, Path("loaded"))
