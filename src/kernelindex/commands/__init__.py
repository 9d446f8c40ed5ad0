"""The commands that work on a registry, as Python functions. `docs/api.md` describes them.

A module here is named as `adding` is, since `add` is the function's name.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernelindex.commands.adding import add
    from kernelindex.commands.attesting import attest, retract
    from kernelindex.commands.building import build
    from kernelindex.commands.checking import check_commit, check_staged
    from kernelindex.commands.digesting import digest_files, validate_files
    from kernelindex.commands.initialising import init
    from kernelindex.commands.reviewing import review, review_change
    from kernelindex.commands.submitting import submit
    from kernelindex.commands.validating import validate_registry
    from kernelindex.index.verify.verifier import verify

__all__ = [
    "add",
    "attest",
    "build",
    "check_commit",
    "check_staged",
    "digest_files",
    "init",
    "retract",
    "review",
    "review_change",
    "submit",
    "validate_files",
    "validate_registry",
    "verify",
]

_MODULES = {
    "add": "commands.adding",
    "attest": "commands.attesting",
    "build": "commands.building",
    "check_commit": "commands.checking",
    "check_staged": "commands.checking",
    "digest_files": "commands.digesting",
    "init": "commands.initialising",
    "retract": "commands.attesting",
    "review": "commands.reviewing",
    "review_change": "commands.reviewing",
    "submit": "commands.submitting",
    "validate_files": "commands.digesting",
    "validate_registry": "commands.validating",
    "verify": "index.verify.verifier",
}


def __getattr__(name: str) -> object:
    """Import a command when it is asked for. Importing them all would slow the start of each."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"kernelindex.{_MODULES[name]}"), name)
