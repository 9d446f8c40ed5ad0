"""Where a function or a class was written, and its text."""

import ast
import inspect
import linecache
import sys
import sysconfig
import textwrap
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

_INSTALLED = ("site-packages", "dist-packages")


def is_own(thing: object) -> bool:
    """Whether a module, or the one that defines something, is the user's, and neither installed nor Python's."""
    if isinstance(thing, FunctionType):
        return not thing.__code__.co_filename.startswith("<frozen") and _is_own_file(thing.__code__.co_filename)
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(getattr(thing, "__module__", None) or "")
    if module is None:
        return False
    file = vars(module).get("__file__") or next(iter(vars(module).get("__path__") or ()), None)
    return _is_own_file(str(file)) if file else module.__name__ == "__main__"


def _is_own_file(file: str) -> bool:
    path = Path(file)
    return not any(part in _INSTALLED for part in path.parts) and not path.is_relative_to(sysconfig.get_path("stdlib"))


def text_of(thing: FunctionType | type) -> str | None:
    """None where Python has not kept it, as for code that was typed at a prompt."""
    if isinstance(thing, FunctionType) and thing.__code__.co_name == "<lambda>":
        return _lambda_text(thing.__code__)
    with suppress(OSError, TypeError, SyntaxError):
        # By its code, since `inspect` would give the text of whatever a decorator's wrapper wraps.
        return textwrap.dedent(inspect.getsource(thing.__code__ if isinstance(thing, FunctionType) else thing)).rstrip()
    return None


def _lambda_text(code: CodeType) -> str | None:
    """`inspect` gives whole lines, which several lambdas can share."""
    source = "".join(linecache.getlines(code.co_filename))
    spans = [
        ((first or 0, start or 0), (last or 0, end or 0))
        for first, last, start, end in code.co_positions()
        if (first, start) != (last, end)
    ]
    holding = [
        node
        for node in _lambdas(source)
        if node.lineno == code.co_firstlineno
        and all(
            (node.body.lineno, node.body.col_offset) <= start
            and end <= (node.body.end_lineno, node.body.end_col_offset)
            for start, end in spans
        )
    ]
    if not holding or (not spans and len(holding) > 1):
        return None
    return f"({ast.get_source_segment(source, max(holding, key=lambda node: node.col_offset))})"


@lru_cache(maxsize=8)
def _lambdas(source: str) -> list[ast.Lambda]:
    with suppress(SyntaxError):
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Lambda)]
    return []
