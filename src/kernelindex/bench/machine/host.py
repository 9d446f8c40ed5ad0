"""Reads this machine's CPU and software versions from its programs and files."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from kernelindex.format.fields import stated
from kernelindex.format.findings import Place, SetupError
from kernelindex.registry.parallel import available_cores

_SECONDS_TO_WAIT = 60
# From a distribution's name to its name in an environment.
# The first of `_FRAMEWORKS` that is installed is the framework, and the others count as libraries.
_FRAMEWORKS = {"torch": "pytorch", "jax": "jax", "numpy": "numpy"}
_LIBRARIES = {
    "triton": "triton",
    "pytorch-triton": "triton",
    "pytorch-triton-rocm": "triton",
    "triton-rocm": "triton",
    "numba": "numba",
}
IN_AN_ENVIRONMENT = frozenset(("torch", "numpy", "triton"))
"""The packages whose versions are a run's environment's, and not its kernel's."""
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_CPU_VENDORS = ("intel", "amd", "apple")
_ARCHITECTURE_ALIASES = {"amd64": "x86_64", "arm64": "aarch64"}


def output_of(command: Sequence[str]) -> str | None:
    """Return a command's output, or None if it is not installed. Raises SetupError if it fails."""
    program = shutil.which(command[0])
    if not program:
        return None
    try:
        done = subprocess.run([program, *command[1:]], capture_output=True, timeout=_SECONDS_TO_WAIT, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = str(error)
    else:
        if done.returncode == 0:
            return done.stdout.decode(errors="replace")
        printed = (done.stdout + done.stderr).decode(errors="replace")
        reason = " ".join(printed.split())[:300]
    message = f"`{' '.join(command)}` failed: {reason}"
    hint = "Mend the driver, or pass --cpu to describe the CPU."
    raise SetupError(Place(command[0]).error("no-gpu", message, hint))


def software(for_gpu: bool) -> dict[str, Any]:
    """Return the environment's `software`. No package is imported to learn its version."""
    libraries = _installed_versions()
    framework = None
    for name in _FRAMEWORKS.values():
        if name in libraries:
            framework = {"name": name, "version": libraries.pop(name)}
            break
    libraries["python"] = platform.python_version()

    nvcc = None
    cuda_toolkit = None
    if for_gpu:
        nvcc = _nvcc_release()
        # Not nvidia-smi's "CUDA version", which is only the newest that the driver could run.
        cuda_toolkit = _torch_build("cuda") or nvcc
        rocm = _torch_build("hip") or _first_line(Path("/opt/rocm/.info/version"))
        if rocm:
            libraries["rocm"] = rocm
    return stated(
        {
            "operatingSystem": _operating_system(),
            "cudaToolkit": cuda_toolkit,
            "compiler": f"nvcc {nvcc}" if nvcc else None,
            "framework": framework,
            "libraries": libraries,
        }
    )


def _installed_versions() -> dict[str, str]:
    versions = {}
    for package, name in (_FRAMEWORKS | _LIBRARIES).items():
        if version := _version(package):
            versions[name] = version
    return versions


def cpu() -> dict[str, Any]:
    """Return the CPU as an environment's `hardware`.

    The form factor is the number of cores that this process may use, so a run on more cores counts
    as a run on another machine.
    """
    architecture = re.sub(r"\W", "_", platform.machine().lower()) or "unknown"
    name = _cpu_name() or platform.processor() or f"{architecture} CPU"
    without_trademarks = re.sub(r"\((R|TM)\)", "", name)
    product = " ".join(without_trademarks.split())
    vendors = [vendor for vendor in _CPU_VENDORS if vendor in product.lower()]
    return {
        "vendor": vendors[0] if vendors else "unknown",
        "product": product,
        "architecture": _ARCHITECTURE_ALIASES.get(architecture, architecture),
        "formFactor": f"{available_cores()}-core",
    }


def _cpu_name() -> str | None:
    with suppress(OSError, SetupError):
        if platform.system() == "Darwin":
            return output_of(("sysctl", "-n", "machdep.cpu.brand_string"))
        cpuinfo = Path("/proc/cpuinfo").read_text(errors="replace")
        if found := re.search(r"(?m)^model name\s*:(.+)", cpuinfo):
            return found[1]
    return None


def thread_settings() -> dict[str, str]:
    settings = {}
    for name in _THREAD_VARIABLES:
        value = os.environ.get(name, "")
        if value.isdecimal():
            settings[name] = value
    return settings


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _torch_build(toolkit: str) -> str | None:
    """Return the version of CUDA or HIP that comes with the installed PyTorch."""
    with suppress(metadata.PackageNotFoundError, OSError):
        file = metadata.distribution("torch").locate_file("torch/version.py")
        source = Path(str(file)).read_text()
        if found := re.search(rf"(?m)^{toolkit}\b.*= *['\"]([0-9.]+)", source):
            return found[1]
    return None


def _nvcc_release() -> str | None:
    with suppress(SetupError):
        printed = output_of(("nvcc", "--version")) or ""
        if found := re.search(r"release ([0-9.]+)", printed):
            return found[1]
    return None


def _first_line(file: Path) -> str | None:
    with suppress(OSError):
        line = file.read_text(errors="replace").partition("\n")[0]
        return line.strip()[:100] or None
    return None


def _operating_system() -> str:
    """Name the operating system. Its kernel's release is left out, as it can hold a person's name."""
    with suppress(OSError, KeyError):
        release = platform.freedesktop_os_release()
        return f"{release['NAME']} {release.get('VERSION_ID', '')}".strip()
    return platform.system()
