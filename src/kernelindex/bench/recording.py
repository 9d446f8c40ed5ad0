"""The results of a benchmark, and how they are saved as a submission."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kernelindex.format.artifacts import citations
from kernelindex.format.digests import short
from kernelindex.format.fields import with_value
from kernelindex.format.findings import Finding, wrong_argument
from kernelindex.format.kinds import KINDS
from kernelindex.format.manifests import Manifest
from kernelindex.format.schemas import in_field_order
from kernelindex.format.wording.figures import NANOSECONDS, figure, speedup
from kernelindex.format.writer import as_yaml

Files = dict[str, tuple[str, bytes]]
"""The name and the bytes of each file, by digest."""


@dataclass(frozen=True)
class Result:
    status: str
    problem: str | None
    median_ns: int | None
    interval_ns: tuple[int, int] | None
    speedup: float | None
    run: Manifest
    kernel: str = ""
    case: str = ""
    """The sizes, dtype and pass, such as `rows=64 fp16`. Empty if the call gave none."""
    error: float | None = None
    """The root mean square of its differences from the truth, over that of the truth."""


@dataclass(frozen=True, repr=False)
class Recording:
    results: Mapping[str, Result]
    """Each kernel's result, by the kernel's name. With several cases, the key is `NAME at CASE`."""
    manifests: tuple[Manifest, ...]
    files: Mapping[str, tuple[str, bytes]]
    """The name and bytes of each file that the manifests cite, by digest."""
    findings: tuple[Finding, ...]

    def __repr__(self) -> str:
        has_one_case = len({result.case for result in self.results.values()}) == 1
        lines = _list_of(self.results) if has_one_case else _table_of(self.results)
        for key, result in self.results.items():
            if caveat := result.run.labels.get("caveat"):
                lines.append(f"caveat: {key}: {caveat}")
        for finding in self.findings:
            lines.append(f"warning: {finding.path}: {finding.message} {finding.hint}")
        return "\n".join(lines)

    def save(self, path: str | Path) -> Path:
        """Write a submission for `add` or `submit`, and beside it a folder of the files it cites.

        Raises SetupError if `path` is hidden, or does not end in .yaml or .yml.
        """
        path = Path(path)
        if path.suffix.lower() not in (".yaml", ".yml") or path.name.startswith("."):
            message = f"{path} is no name for a submission."
            raise wrong_argument("path", message, "Give one such as softmax.yaml.")
        relative_paths = {}
        for digest, (name, content) in self.files.items():
            relative_paths[digest] = f"{path.stem}.files/{short(digest)}/{name}"
            file = path.parent / relative_paths[digest]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        path.parent.mkdir(parents=True, exist_ok=True)
        documents = [as_yaml(_citing_files(one, relative_paths)) for one in self.manifests]
        unfinished = path.with_name(f".{path.name}.new")
        unfinished.write_bytes(b"---\n".join(documents))
        return unfinished.replace(path)


def joined(shared: Recording, by_case: Mapping[str, Recording]) -> Recording:
    """Join the recordings of a benchmark's cases, by their labels, and what they share."""
    results = {}
    for case, recording in by_case.items():
        for kernel, result in recording.results.items():
            key = f"{kernel} at {case}" if len(by_case) > 1 else kernel
            results[key] = replace(result, kernel=kernel, case=case)
    manifests: dict[str, Manifest] = {}
    files: dict[str, tuple[str, bytes]] = {}
    findings: list[Finding] = []
    for recording in (shared, *by_case.values()):
        manifests |= {manifest.digest: manifest for manifest in recording.manifests}
        files |= recording.files
        findings += recording.findings
    cited = {citation.digest for manifest in manifests.values() for citation in citations(manifest)}
    cited_files = {digest: file for digest, file in files.items() if digest in cited}
    return Recording(results, tuple(manifests.values()), cited_files, tuple(dict.fromkeys(findings)))


def _list_of(results: Mapping[str, Result]) -> list[str]:
    width = max(map(len, results), default=0)
    return [f"{name:<{width}}  {_result_text(result)}" for name, result in results.items()]


def _table_of(results: Mapping[str, Result]) -> list[str]:
    """Return a row for each case and a column for each kernel, and below them why any run failed."""
    kernels = list(dict.fromkeys(result.kernel for result in results.values()))
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for result in results.values():
        timed = f"{figure(result.median_ns, NANOSECONDS)} {speedup(result.speedup):>7}"
        cells[result.case][result.kernel] = result.status if result.problem else timed
    rows = [["", *kernels]]
    for case, by_kernel in cells.items():
        rows.append([case, *(by_kernel.get(kernel, "-") for kernel in kernels)])
    case_width, *widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for case, *figures in rows:
        lines.append("    ".join([case.ljust(case_width), *map(str.rjust, figures, widths)]))
    return lines + [f"{key}: {result.problem}" for key, result in results.items() if result.problem]


def _result_text(result: Result) -> str:
    if result.problem:
        return f"{result.status}: {result.problem}"
    median = figure(result.median_ns, NANOSECONDS)
    bounds = " to ".join(figure(bound, NANOSECONDS) for bound in result.interval_ns or ())
    return f"{median:>9}  {speedup(result.speedup):>7}  95%: {bounds}  error: {result.error or 0:.2g}"


def _citing_files(manifest: Manifest, relative_paths: Mapping[str, str]) -> Any:
    """Return the manifest's document, with each saved file cited by its path."""
    document = in_field_order(manifest.document, KINDS[manifest.kind].schema)
    for citation in citations(manifest):
        if citation.digest in relative_paths:
            by_path = {"file": relative_paths[citation.digest]}
            document = with_value(document, citation.pointer, by_path)
    return document
