"""What signatures add to a build, beside verifying them with bare ssh-keygen on the same cores.

python scripts/benchmark_signatures.py [--signatures 1000] [--operations 50] [--repeats 5]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmark_costs import OURS
from ruamel.yaml import YAML

from kernelindex.commands.adding import add
from kernelindex.commands.initialising import init
from kernelindex.format.manifests import read_manifest
from kernelindex.registry import layout
from kernelindex.registry.intake.templates import template
from kernelindex.registry.parallel import available_cores
from kernelindex.registry.signing import signatures
from kernelindex.registry.signing.keys import NAMESPACE
from kernelindex.registry.signing.signatures import signed_bytes

KEY_TYPES = ("ed25519", "ecdsa", "rsa")
Signed = tuple[str, bytes, Path, str]
"""The author, the signed bytes, the signature's file and its text."""


def documents(attestations: int, operations: int) -> list[Any]:
    """One run for each attestation, spread over the operations."""

    def made(noun: str, name: str, **spec: Any) -> Any:
        document = YAML(typ="safe", pure=True).load(template(noun))
        return document | {"metadata": {"name": name}, "spec": document["spec"] | spec}

    found = [made("protocol", "p"), made("environment", "e")]
    operation, kernel, run, said = (made(noun, "") for noun in ("operation", "implementation", "run", "attestation"))
    for number in range(operations):
        name = f"o{number}"
        found.append(operation | {"metadata": {"name": name}, "spec": operation["spec"] | {"family": name}})
        found.append(made("workload", name, operationSpecDigest=name))
        found.append(
            kernel | {"metadata": {"name": name}, "spec": kernel["spec"] | {"operation": {"specDigest": name}}}
        )
    for number in range(attestations):
        name, cited = f"r{number}", f"o{number % operations}"
        references = {"workloadDigest": cited, "implementationDigest": cited, "protocolDigest": "p"}
        timing = {"primaryStatistic": "median", "latencyNs": {"median": 1000 + number}}
        spec = run["spec"] | references | {"environmentDigest": "e", "timing": timing}
        found.append(run | {"metadata": {"name": name}, "spec": spec})
        claim = {"runDigest": name, "type": "controlled_rerun", "author": KEY_TYPES[number % len(KEY_TYPES)]}
        found.append(said | {"metadata": {"name": name}, "spec": said["spec"] | claim})
    return found


def make_registry(root: Path, attestations: int, operations: int) -> list[Signed]:
    """The signatures are made, but not yet stored."""
    init(root)
    rows = []
    for name in KEY_TYPES:
        subprocess.run(["ssh-keygen", "-q", "-t", name, "-N", "", "-f", root / name], check=True)
        key = (root / f"{name}.pub").read_text().strip()
        rows.append({"handle": name, "key": key, "role": "runner", "operator": name, "status": "active"})
    (root / layout.SIGNERS).write_text(json.dumps({"signers": rows}))
    (root / "all.json").write_text(json.dumps(documents(attestations, operations), default=str))
    report = add([root / "all.json"], root)
    if not report.added:
        sys.exit(str(report.findings[:3]))
    signed = []
    for path in (file.path for file in report.added if file.kind == "Attestation"):
        manifest = read_manifest((root / path).read_bytes(), path)
        author, message = manifest.spec["author"], signed_bytes(manifest)
        signature = signatures.sign(message, root / author)
        signed.append((author, message, root / layout.signature_path(path, signature.key.short), signature.armour))
    return signed


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(root: Path, signed: list[Signed]) -> tuple[float, float, float]:
    def build() -> None:
        subprocess.run([*OURS, "build", "--no-site", "--root", root], check=True, capture_output=True)

    def verify(one: Signed) -> None:
        command = ["ssh-keygen", "-Y", "verify", "-f", str(root / "site" / "allowed_signers"), "-n", NAMESPACE]
        subprocess.run([*command, "-I", one[0], "-s", str(one[2])], input=one[1], check=True, capture_output=True)

    for _, _, file, _ in signed:
        file.unlink(missing_ok=True)
    unsigned = seconds(build)
    for _, _, file, armour in signed:
        file.write_text(armour)
    with_signatures = seconds(build)
    if (root / "site" / "index.json").read_text(encoding="utf-8").count('"evidence":"verified"') != len(signed):
        sys.exit("The build did not verify every run.")
    with ThreadPoolExecutor(available_cores()) as pool:
        return unsigned, seconds(lambda: list(pool.map(verify, signed))), with_signatures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("signatures", 1000), ("operations", 50), ("repeats", 5)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        signed = make_registry(Path(folder), options.signatures, options.operations)
        rounds = [measure(Path(folder), signed) for _ in range(options.repeats)]
    unsigned, bare, with_signatures = map(statistics.median, zip(*rounds, strict=True))
    print(f"{len(signed)} signatures, {options.operations} operations, {available_cores()} cores; medians:")
    print(f"  build without them  {unsigned:6.2f} s")
    print(f"  bare ssh-keygen     {bare:6.2f} s")
    print(f"  build with them     {with_signatures:6.2f} s")
    print(f"  They add {(with_signatures - unsigned) / bare:.2f} times the bare time. The target is at most 2.")


if __name__ == "__main__":
    main()
