"""A kernel's stored files, and how they become a function. Only a confined process may load them."""

import importlib.util
import inspect
import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from kernelindex.bench.calling.outputs import KernelError
from kernelindex.bench.source import stored_code
from kernelindex.format.artifacts import bundled_texts
from kernelindex.format.fields import get_at
from kernelindex.format.manifests import Manifest

ReadArtifact = Callable[[str], bytes | None]

# An implementation's `callable.interface`.
KERNEL_FILE = "kernel_file"
OVERWRITING = "overwrites_inputs"
DESTINATION_PASSING = "destination_passing"
RETURNING = "returns_outputs"

COMPILE_OPTIONS = "compile_options.json"
"""In a solution's bundle, the flags for its compiler."""
_COMPILED = (".cu", ".cpp", ".cc", ".cxx", ".c")
_HEADERS = (".cuh", ".h", ".hpp")


@dataclass(frozen=True)
class KernelSource:
    files: Mapping[str, bytes]
    path: str | None = None
    """The file of its entry point. None for the one text that `record` stored."""
    symbol: str | None = None
    interface: str | None = None
    is_reference: bool = False

    @property
    def only_text(self) -> bytes:
        return next(iter(self.files.values()))

    @property
    def is_compiled(self) -> bool:
        return (self.path or "").endswith(_COMPILED + _HEADERS)

    def packages(self) -> list[str]:
        """Return the installed packages that it needs. Nothing is executed."""
        own = {PurePosixPath(part).stem for path in self.files for part in PurePosixPath(path).parts}
        codes = [code for path, code in self.files.items() if path.endswith(".py")]
        needed = set(packages_needed(codes))
        if len(self.files) > 1:
            needed -= own
        if self.is_compiled:
            needed |= {"torch", "ninja"}
        return sorted(needed)

    def obstacles(self, is_recorded: bool) -> list[str]:
        """Say why it cannot be run. Nothing is executed."""
        if any(path.startswith("/") or ".." in PurePosixPath(path).parts for path in self.files):
            return ["it has a file outside its folder"]
        if self.path and self.path not in self.files:
            return ["its entry point is in none of its files"]
        if self.is_compiled and not any(b"PYBIND11_MODULE" in code for code in self.files.values()):
            return ["it is not bound to PyTorch"]
        if self.path is None and is_recorded and not self.is_reference:
            return list(recorded_obstacles(self.only_text))
        return []


def source_of(implementation: Manifest, operation: Manifest, read: ReadArtifact) -> KernelSource | None:
    """Return a kernel's stored files, or None if they are not stored."""
    digest = source_digest(implementation)
    content = read(digest) if digest else None
    if content is None:
        return None
    name = implementation.spec["source"].get("fileName", "kernel.py")
    called = implementation.spec["callable"]
    files = {called.get("path", name): content}
    if texts := bundled_texts(name, content):
        files = {path: text.encode() for path, text in texts.items()}
    interface = called.get("interface")
    is_own_entry = interface in (KERNEL_FILE, DESTINATION_PASSING, RETURNING)
    is_reference = digest == reference_digest(operation) and not is_own_entry
    return KernelSource(files, called.get("path"), called.get("symbol"), interface, is_reference)


def reference_digest(operation: Manifest) -> str | None:
    digest: str | None = get_at(operation.spec, ("reference", "artifact", "digest"))
    return digest


def source_digest(implementation: Manifest) -> str | None:
    digest: str | None = get_at(implementation.spec, ("source", "contentDigest"))
    return digest


@lru_cache(maxsize=64)
def recorded_obstacles(code: bytes) -> tuple[str, ...]:
    """Many runs cite one text, such as the baseline's, and analysing it is slow."""
    return tuple(stored_code.obstacles(code))


def packages_needed(codes: Iterable[bytes]) -> list[str]:
    return sorted({package for code in codes for package in _packages_of(code)})


@lru_cache(maxsize=64)
def _packages_of(code: bytes) -> tuple[str, ...]:
    """Each case asks several times, and the answer takes compiling the code."""
    return tuple(stored_code.packages_of(code))


def missing_packages(packages: Iterable[str]) -> list[str]:
    """Return the top-level packages that are not installed. Looking for one does not import it."""
    not_loaded = [package for package in packages if package not in sys.modules]
    return [package for package in not_loaded if importlib.util.find_spec(package) is None]


def load_module(files: Mapping[str, bytes], path: str, folder: Path, package: str) -> ModuleType:
    """Write the files below `folder`, and run one as a module. Raises whatever it raises."""
    root = _written(files, folder / package)
    if len(files) > 1:
        # Last, so that a file such as triton.py does not hide the library.
        sys.path += [str((root / path).parent), str(root)]
    entry = PurePosixPath(path)
    # `torch.compile` writes a module's name into code.
    stem = entry.stem if entry.stem.isidentifier() else "entry"
    parent = ".".join((package, *entry.parent.parts))
    name = f"{parent}.{stem}"
    sys.modules.pop(name, None)

    # Its folders are packages, so that relative imports work.
    for inner in reversed(entry.parents):
        outer = ModuleType(".".join((package, *inner.parts)))
        outer.__path__ = [str(root / inner)]
        outer.__package__ = outer.__name__
        sys.modules[outer.__name__] = outer
        start = str(inner / "__init__.py")
        if start in files:
            _execute(outer, files[start], root / start)
    if stem == "__init__":
        return sys.modules[parent]
    if name in sys.modules:  # An __init__.py has imported it.
        return sys.modules[name]
    module = ModuleType(name)
    module.__package__ = parent
    sys.modules[name] = module  # Dataclasses, Triton and `torch.compile` look for it there.
    _execute(module, files[path], root / path)
    return module


def _execute(module: ModuleType, code: bytes, file: Path) -> None:
    module.__file__ = str(file)
    exec(compile(code, module.__file__, "exec", dont_inherit=True), vars(module))


def _written(files: Mapping[str, bytes], root: Path) -> Path:
    for path, content in files.items():
        file = root / path
        # An unchanged file keeps its time, so that it is not compiled again for each case.
        if not file.is_file() or file.read_bytes() != content:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
    return root


def member(module: object, name: str) -> Any:
    if not callable(getattr(module, name, None)):
        raise KernelError("compile_error", f"It defines no `{name}`.")
    return getattr(module, name)


def load_kernel(source: KernelSource, folder: Path, name: str = "kernel") -> tuple[Any, bool]:
    """Return a kernel's entry point, and whether it declares that it overwrites its inputs."""
    if source.path is None and name == "kernel":
        return stored_code.load(source.only_text, folder), source.interface == OVERWRITING
    if source.is_compiled:
        return member(_compiled(source, folder), source.symbol or name), False
    files = source.files if source.path else {"kernel.py": source.only_text}
    module = load_module(files, source.path or "kernel.py", folder, "kernel_files")
    if source.interface != KERNEL_FILE and name == "kernel":  # A solution names its own entry point.
        name = source.symbol or name
    return member(module, name), bool(getattr(module, "OVERWRITES", False))


def _compiled(source: KernelSource, folder: Path) -> object:
    extensions = importlib.import_module("torch.utils.cpp_extension")
    root = _written(source.files, folder / "kernel_files")
    options = json.loads(source.files.get(COMPILE_OPTIONS, b"{}"))
    includes = [root]
    if cutlass := os.environ.get("CUTLASS_DIR"):
        includes += [Path(cutlass, "include"), Path(cutlass, "tools", "util", "include")]
    return extensions.load(
        name="solution",
        sources=[str(root / path) for path in source.files if path.endswith(_COMPILED)],
        extra_cflags=["-O3", *options.get("cflags", [])],
        extra_cuda_cflags=options.get("cuda_cflags", []),
        extra_ldflags=options.get("ld_flags", []),
        extra_include_paths=list(map(str, includes)),
    )


def takes_outputs(function: Callable[..., Any], source: KernelSource, input_count: int) -> bool:
    """Return whether a kernel is destination-passing. Where it does not say, its signature tells."""
    if source.interface in (DESTINATION_PASSING, RETURNING):
        return source.interface == DESTINATION_PASSING
    if source.is_compiled:
        return "-> None" in (function.__doc__ or "")
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # PyTorch's own functions have none.
        return False
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    needed = [one for one in parameters if one.kind in positional and one.default is one.empty]
    return len(needed) > input_count
