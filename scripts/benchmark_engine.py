"""Measures the engine behind `kernelindex bench`: how well reruns agree, what a kernel costs, and its memory.

It needs Linux and PyTorch, and a quiet machine. docs/speed.md has its figures.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

KERNELINDEX = (sys.executable, "-m", "kernelindex")
RERUNS = 10
AGREEMENT = 0.1
FURTHER_KERNELS = 10
TIMINGS = 3
GIGABYTE = 2**30

# Each is a library, its inputs, and the work of the kernel and of its reference.
KERNELS = {
    "sort": ("numpy", "numpy.random.standard_normal((128, 2048))", "numpy.sort(numpy.tanh(x), axis=1)"),
    "cumsum": ("numpy", "numpy.random.standard_normal((64, 1024))", "numpy.cumsum(x, axis=1)"),
    "softmax": ("torch", "torch.randn(512, 1024)", "x.softmax(-1)"),
    "product": ("torch", "torch.randn(384, 384)", "x @ x.T"),
    "rmsnorm": ("torch", "torch.randn(16, 1024).bfloat16()", "torch.nn.functional.rms_norm(x, (1024,), None, 1e-6)"),
}
# Each has an input of 1 GiB, and an output of this many.
LARGE = {
    "relu": (("torch", "torch.randn(2**14, 2**14)", "x.relu()"), 1),
    "sum": (("torch", "torch.randn(2**14, 2**14)", "x.sum(-1)"), 0),
    "half": (("torch", "torch.randn(2**15, 2**14, dtype=torch.bfloat16)", "x.relu()"), 1),
}


def write(folder: Path, name: str, library: str, inputs: str, work: str) -> list[str]:
    """Write a problem, and a kernel that does what its reference does."""
    problem = folder / f"{name}.py"
    problem.write_text(f"import {library}\ndef inputs(): return {inputs}\ndef reference(x): return {work}\n")
    kernel = folder / f"{name}_kernel.py"
    kernel.write_text(f"import {library}\ndef kernel(x): return {work}\n")
    return [str(problem), str(kernel)]


def run(*arguments: object, folder: Path) -> Any:
    command = [*KERNELINDEX, *map(str, arguments), "--format", "json"]
    return json.loads(subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout)


def git(*arguments: object, folder: Path) -> None:
    identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
    subprocess.run(["git", *identity, *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def agreement(folder: Path) -> None:
    registry = folder / "registry"
    git("init", registry, folder=folder)
    subprocess.run([*KERNELINDEX, "init", "."], cwd=registry, check=True, capture_output=True)
    results = [
        run("bench", *write(folder, name, *parts), folder=registry)["results"][1] for name, parts in KERNELS.items()
    ]
    git("add", ".", folder=registry)
    git("commit", "--message", "Add the runs", folder=registry)
    git("clone", registry, "clone", folder=folder)
    for result in results:
        changes = []
        for _ in range(RERUNS):
            run("rerun", result["run"], "--run-code", "--out", folder / "measured.json", folder=folder / "clone")
            samples = json.loads((folder / "measured.json").read_bytes())["runs"][-1]["samples"]
            changes.append(statistics.median(samples) / result["medianNs"] - 1)
        agreeing = sum(abs(change) <= AGREEMENT for change in changes)
        spread = f"{min(changes):+.1%} to {max(changes):+.1%}"
        print(f"{result['kernel']}, {result['medianNs'] / 1e3:.0f} µs: {agreeing} of {RERUNS} reruns agree, {spread}")


def seconds(*command: str, folder: Path) -> float:
    times = []
    for _ in range(TIMINGS):
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def cost(folder: Path) -> None:
    problem, kernel = write(folder, "rmsnorm", *KERNELS["rmsnorm"])
    further = [folder / f"kernel_{number}.py" for number in range(FURTHER_KERNELS)]
    for file in further:
        file.write_text(f"# {file.name}\n{Path(kernel).read_text()}")
    one = seconds(*KERNELINDEX, "bench", "--dry-run", problem, kernel, folder=folder)
    many = seconds(*KERNELINDEX, "bench", "--dry-run", problem, kernel, *map(str, further), folder=folder)
    start = seconds(sys.executable, "-c", "import torch", folder=folder)
    each = (many - one) / FURTHER_KERNELS
    print(f"One kernel takes {one:.2f} s. Each further one takes {each:.2f} s: {each / start:.2f} of {start:.2f} s,")
    print("which is what starting Python with PyTorch takes.")


def bytes_in_use(pid: int) -> int:
    """Return the memory of a process and its descendants, with what they share counted once."""
    total = 0
    with suppress(OSError, IndexError):
        total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            total += bytes_in_use(int(child))
    return total


def peak_bytes(files: list[str], folder: Path) -> int:
    command = [*KERNELINDEX, "bench", "--dry-run", "--samples", "6", "--device", "cpu", *files]
    peak = 0
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        while process.poll() is None:
            peak = max(peak, bytes_in_use(process.pid))
            time.sleep(0.05)
        if process.communicate()[0].count(" passed ") != 2:
            sys.exit(f"{files[0]} did not pass.")
    return peak


def memory(folder: Path) -> None:
    """It takes a quarter of an hour on two cores."""
    idle = peak_bytes(write(folder, "rmsnorm", *KERNELS["rmsnorm"]), folder)
    print(f"A tiny problem takes {idle / GIGABYTE:.2f} GiB.")
    for name, (parts, output_gigabytes) in LARGE.items():
        start = time.perf_counter()
        peak = peak_bytes(write(folder, name, *parts), folder) / GIGABYTE
        times = peak / (1 + output_gigabytes)
        print(f"{name}: {peak:.2f} GiB, {times:.2f} times its input and output, in {time.perf_counter() - start:.0f} s")


def main() -> None:
    parts = {part.__name__: part for part in (agreement, cost, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    for name in parser.parse_args().only or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
