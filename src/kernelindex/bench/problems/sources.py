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
        return (self.path or "").endswith(_COMPILED)

    def packages(self) -> list[str]:
        """Return the installed packages that it needs. Nothing is executed."""
        own = {PurePosixPath(part).stem for path in self.files for part in PurePosixPath(path).parts}
        codes = [code for path, code in self.files.items() if path.endswith(".py")]
        needed = set(packages_needed(codes))
        if len(self.files) > 1:
            needed -= own
        return sorted(needed | {"torch", "ninja"} if self.is_compiled else needed)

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
    texts = bundled_texts(name, content)
    files = {path: text.encode() for path, text in texts.items()} if texts else {called.get("path", name): content}
    is_reference = digest == reference_digest(operation) and called.get("interface") != KERNEL_FILE
    return KernelSource(files, called.get("path"), called.get("symbol"), called.get("interface"), is_reference)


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
    return sorted({package for code in codes for package in stored_code.packages_of(code)})


def missing_packages(packages: Iterable[str]) -> list[str]:
    """Return the top-level packages that are not installed. Looking for one does not import it."""
    not_loaded = [package for package in packages if package not in sys.modules]
    return [package for package in not_loaded if importlib.util.find_spec(package) is None]


def load_module(files: Mapping[str, bytes], path: str, folder: Path, package: str) -> ModuleType:
    """Write the files below `folder`, and run one as a module. Raises whatever it raises."""
    root = _written(files, folder / package)
    parts = (package, *PurePosixPath(path).parent.parts)
    for depth in range(1, len(parts) + 1):  # So that relative imports work.
        parent = sys.modules.setdefault(".".join(parts[:depth]), ModuleType(".".join(parts[:depth])))
        parent.__path__ = [str(root.joinpath(*parts[1:depth]))]
    if len(files) > 1:
        # Last, so that a file such as triton.py does not hide the library.
        sys.path += [str((root / path).parent), str(root)]
    module = ModuleType(".".join((*parts, "entry")))
    module.__file__ = str(root / path)
    module.__package__ = ".".join(parts)
    sys.modules[module.__name__] = module  # Dataclasses, Triton and `torch.compile` look for it there.
    exec(compile(files[path], module.__file__, "exec", dont_inherit=True), vars(module))
    return module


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
    is_solution = source.interface != KERNEL_FILE and name == "kernel"
    return member(module, source.symbol or name if is_solution else name), bool(getattr(module, "OVERWRITES", False))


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
    """Return whether a solution is destination-passing. An imported one does not say, so its signature tells."""
    if source.interface:
        return source.interface == DESTINATION_PASSING
    if source.is_compiled:
        return "-> None" in (function.__doc__ or "")
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = inspect.signature(function).parameters.values()
    return sum(one.kind in positional and one.default is one.empty for one in parameters) > input_count
