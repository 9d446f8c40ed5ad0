"""What this machine's programs and files say of it."""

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

from kernelindex.catalog.parallel import available_cores
from kernelindex.manifest.pointers import stated
from kernelindex.model.findings import Place, SetupError

_SECONDS_TO_WAIT = 60
# By the names of their distributions. The first that is installed is the framework.
_FRAMEWORKS = {"torch": "pytorch", "jax": "jax", "numpy": "numpy"}
_LIBRARIES = {"triton": "triton", "pytorch-triton": "triton", "pytorch-triton-rocm": "triton", "numba": "numba"}
IN_AN_ENVIRONMENT = frozenset(_FRAMEWORKS | _LIBRARIES)
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_CPU_VENDORS = ("intel", "amd", "apple")


def output_of(command: Sequence[str]) -> str | None:
    """None where the program is not installed. Raises SetupError where it fails."""
    if not (program := shutil.which(command[0])):
        return None
    try:
        done = subprocess.run([program, *command[1:]], capture_output=True, timeout=_SECONDS_TO_WAIT, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        said = str(error)
    else:
        if done.returncode == 0:
            return done.stdout.decode(errors="replace")
        said = " ".join((done.stdout + done.stderr).decode(errors="replace").split())[:300]
    hint = "Mend the driver, or pass --cpu to describe the CPU."
    raise SetupError(Place(command[0]).error("no-gpu", f"`{' '.join(command)}` failed: {said}", hint))


def software(for_gpu: bool) -> dict[str, Any]:
    """Nothing is imported to learn a version."""
    installed = {
        name: version for package, name in (_FRAMEWORKS | _LIBRARIES).items() if (version := _version(package))
    }
    framework = next((name for name in _FRAMEWORKS.values() if name in installed), None)
    libraries = {name: version for name, version in installed.items() if name != framework}
    libraries["python"] = platform.python_version()
    nvcc = _nvcc_release() if for_gpu else None
    if rocm := for_gpu and (_torch_build("hip") or _first_line(Path("/opt/rocm/.info/version"))):
        libraries["rocm"] = rocm
    return stated(
        {
            "operatingSystem": _operating_system(),
            # Not nvidia-smi's "CUDA version", which is only the newest that the driver could run.
            "cudaToolkit": (_torch_build("cuda") or nvcc) if for_gpu else None,
            "compiler": nvcc and f"nvcc {nvcc}",
            "framework": framework and {"name": framework, "version": installed[framework]},
            "libraries": libraries,
        }
    )


def cpu() -> dict[str, Any]:
    """The cores that this process may use count as its form, so that a rerun on more is another machine."""
    name = None
    with suppress(OSError, SetupError):
        if platform.system() == "Darwin":
            name = output_of(("sysctl", "-n", "machdep.cpu.brand_string"))
        elif found := re.search(r"(?m)^model name\s*:(.+)", Path("/proc/cpuinfo").read_text(errors="replace")):
            name = found[1]
    architecture = re.sub(r"\W", "_", platform.machine().lower()) or "unknown"
    product = " ".join(re.sub(r"\((R|TM)\)", "", name or platform.processor() or f"{architecture} CPU").split())
    return {
        "vendor": next((vendor for vendor in _CPU_VENDORS if vendor in product.lower()), "unknown"),
        "product": product,
        "architecture": {"amd64": "x86_64", "arm64": "aarch64"}.get(architecture, architecture),
        "formFactor": f"{available_cores()}-core",
    }


def thread_settings() -> dict[str, str]:
    return {name: value for name in _THREAD_VARIABLES if (value := os.environ.get(name, "")).isdecimal()}


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _torch_build(toolkit: str) -> str | None:
    """The CUDA or HIP that PyTorch brings with it."""
    with suppress(metadata.PackageNotFoundError, OSError):
        source = Path(str(metadata.distribution("torch").locate_file("torch/version.py"))).read_text()
        if found := re.search(rf"(?m)^{toolkit}\b.*= *['\"]([0-9.]+)", source):
            return found[1]
    return None


def _nvcc_release() -> str | None:
    with suppress(SetupError):
        if found := re.search(r"release ([0-9.]+)", output_of(("nvcc", "--version")) or ""):
            return found[1]
    return None


def _first_line(file: Path) -> str | None:
    with suppress(OSError):
        return file.read_text(errors="replace").partition("\n")[0].strip()[:100] or None
    return None


def _operating_system() -> str:
    """Not the kernel's release, which people name after themselves."""
    with suppress(OSError, KeyError):
        release = platform.freedesktop_os_release()
        return f"{release['NAME']} {release.get('VERSION_ID', '')}".strip()
    return platform.system()
