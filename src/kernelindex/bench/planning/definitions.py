"""The cases of a FlashInfer-Bench or SOL-ExecBench definition: one for each of its workloads."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelindex.bench.planning.plan import (
    Case,
    Entry,
    Options,
    Plan,
    known_setting,
    reference_entry,
    refuse_options,
    stored_entry,
    with_distinct_names,
)
from kernelindex.bench.planning.published import matches_sizes
from kernelindex.bench.problems import sources, stored
from kernelindex.bench.problems.definition import CUSTOM, RAW
from kernelindex.format import kinds
from kernelindex.format.artifacts import stored_citation
from kernelindex.format.digests import digest_of_bytes
from kernelindex.format.fields import get_at, stated
from kernelindex.format.findings import Finding, Place, RefusedError, shown, wrong_argument
from kernelindex.format.limits import MAX_ARTIFACT_BYTES
from kernelindex.format.manifests import Manifest
from kernelindex.format.naming import named_manifest, token
from kernelindex.format.parsing.documents import Document
from kernelindex.importers.collector import Collector
from kernelindex.importers.files import entries, only_json, optional, required
from kernelindex.importers.flashinfer import manifests
from kernelindex.importers.flashinfer.importer import records_in
from kernelindex.importers.opaque import project_revision
from kernelindex.importers.options import ImportOptions
from kernelindex.registry.intake.submission import within_folder
from kernelindex.registry.rules.axes import known_sizes

FILE_NAME = "definition.json"

# SOL-ExecBench's, for the parts that a workload's `tolerance` leaves out.
_DEFAULT_TOLERANCE = {"max_atol": 1e-2, "max_rtol": 1e-2, "required_matched_ratio": 0.99}
_MAX_BLOB_BYTES = 2**31


def plan_definition(path: Path, given: Sequence[Path], options: Options) -> Plan:
    """Plan a definition's workloads. Of the `given` files, a .jsonl holds workloads. Raises RefusedError."""
    refuse_options(options, "A definition has its own dtypes, and only a forward pass.", "--dtype", "--pass")
    plan = Plan()
    collector = Collector(ImportOptions(with_source=True, licence=options.licence), {})
    definition = only_json(path)
    operation = manifests.operation_of(definition, collector)
    code = required(definition, str, "reference").encode()
    plan.store("reference.py", code, path)

    kernels = [file for file in given if file.suffix != ".jsonl"]
    own = [
        _solution(plan, file, operation, collector, options)
        if file.suffix == ".json"
        else plan.own_kernel(file, options)
        for file in kernels
    ]
    all_entries = [reference_entry("reference.py", code), *with_distinct_names(own, kernels)]
    files = [file for file in given if file.suffix == ".jsonl"] or [_workloads_beside(path)]
    cases = {}
    for record, harness in _workloads(files, operation):
        workload = manifests.workload_of(record, operation, harness.comparator, collector)
        if not matches_sizes(operation, workload, options.sizes):
            continue
        workload = _with_contents(plan, workload, record, definition, operation)
        try:
            recipe = stored.recipe_of(operation, workload, plan.read)
        except stored.NotStoredError as error:
            hint = "Give each input the type random, scalar, custom or safetensors."
            raise RefusedError(
                record.origin.place().error("bad-problem", f"It cannot be run: {error}.", hint)
            ) from None
        label = workload.title.replace(" = ", "=").replace(" · ", " ")
        describe = known_setting(operation, workload)
        tolerance = stored.tolerance_of(workload)
        cases[workload.digest] = Case(label, Place(str(path)), recipe, describe, all_entries, tolerance)
    if not cases:
        hint = "Give sizes that a workload has, or a .jsonl file of this definition's workloads."
        raise wrong_argument("--size" if options.sizes else str(files[0]), "There is no workload to measure.", hint)
    plan.cases += cases.values()
    return plan


def _workloads_beside(definition: Path) -> Path:
    """SOL-ExecBench keeps them beside the definition, and FlashInfer-Bench in a tree of their own."""
    file = definition.resolve()
    candidates = [definition.with_name("workload.jsonl")]
    for parent in file.parents:
        if parent.name == "definitions":
            relative = file.relative_to(parent).with_suffix(".jsonl")
            for folder in ("workloads", "traces"):
                candidates += [parent.with_name(folder) / relative, parent.with_name(folder) / relative.name]
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    hint = "Give their .jsonl file after the definition."
    raise wrong_argument(str(definition), "The definition's workloads are not found.", hint)


def _workloads(files: Sequence[Path], operation: Manifest) -> Iterator[tuple[Document, manifests.Harness]]:
    for file in files:
        for record in records_in(file):
            if isinstance(record, Finding):
                raise RefusedError(record)
            if optional(record, dict, "workload") is None:
                tolerance = optional(record, dict, "tolerance")
                value = {**record.value, "tolerance": _DEFAULT_TOLERANCE | tolerance} if tolerance else record.value
                yield replace(record, value=value), manifests.SOL
            elif optional(record, str, "definition") in (None, operation.title):
                yield record.child("workload"), manifests.FLASHINFER


def _with_contents(
    plan: Plan, workload: Manifest, record: Document, definition: Document, operation: Manifest
) -> Manifest:
    """Return the workload with a file for each input that is not random, so that it can be made again."""
    tensors = dict(workload.spec["tensors"])
    for name, described in entries(record, "inputs").items():
        kind = optional(described, str, "type")
        if kind == "custom":
            content = _custom_call(name, record, definition, known_sizes(operation.spec["axes"], workload.spec["axes"]))
        elif kind == "safetensors":
            content = _blob(described)
        else:
            continue
        plan.store(f"{token(name)}.{'json' if kind == 'custom' else 'bin'}", content)
        citation = stored_citation(digest_of_bytes(content))
        if len(content) > MAX_ARTIFACT_BYTES:
            citation["uri"] = "workload:safetensors"
        data = {"generator": CUSTOM if kind == "custom" else RAW, "artifact": citation}
        if token(name) in tensors:
            tensors[token(name)] = {**tensors[token(name)], "data": data}
    return named_manifest(
        kinds.CASE, workload.name, workload.title, {**workload.spec, "tensors": tensors}, record.origin
    )


def _custom_call(name: str, record: Document, definition: Document, sizes: Mapping[str, int]) -> bytes:
    arguments: dict[str, Any] = {
        axis: sizes[token(axis)] for axis in entries(definition, "axes") if token(axis) in sizes
    }
    for key, described in entries(record, "inputs").items():
        if optional(described, str, "type") == "scalar":
            arguments[key] = get_at(described.value, ("value",))
    function = required(definition, str, "custom_inputs_entrypoint")
    return json.dumps({"function": function, "arguments": arguments, "input": name}).encode() + b"\n"


def _blob(described: Document) -> bytes:
    """Return a stored tensor's bytes. Its path starts at the data set's root, some way above the workloads."""
    import safetensors

    place = described.origin.place()
    written = required(described, str, "path").removeprefix("./")
    key = required(described, str, "tensor_key")
    for folder in Path(described.origin.path).resolve().parents:
        if (folder / written).is_file():
            file = within_folder(folder, written, place)
            if file.stat().st_size > _MAX_BLOB_BYTES:
                raise RefusedError(place.error("too-large", f"{shown(written)} is above 2 GiB.", "Split the file."))
            try:
                tensors = dict(safetensors.deserialize(file.read_bytes()))  # type: ignore[no-untyped-call]
                return bytes(tensors[key]["data"])
            except (safetensors.SafetensorError, KeyError):
                break
    hint = "Download the data set's blobs, with `git lfs pull`, or choose other workloads with --size."
    raise RefusedError(place.error("bad-artifact", f"There is no tensor {shown(key)} in {shown(written)}.", hint))


def _solution(plan: Plan, path: Path, operation: Manifest, collector: Collector, options: Options) -> Entry:
    solution = only_json(path)
    build = required(solution, dict, "spec")
    if flags := build.get("compile_options"):
        flag_file = {"path": sources.COMPILE_OPTIONS, "content": json.dumps(flags, indent=1)}
        files = [*required(solution, list, "sources"), flag_file]
        solution = replace(solution, value={**solution.value, "sources": files})
    if options.project:
        solution = replace(solution, value={**solution.value, "author": options.project})
    project, imported = manifests.implementation_of(solution, operation, (), collector)

    is_destination_passing = build.get("destination_passing_style", True)
    interface = sources.DESTINATION_PASSING if is_destination_passing else sources.RETURNING
    spec = {**imported.spec, "callable": {**imported.spec["callable"], "interface": interface}}
    spec["projectRevision"] = {**spec["projectRevision"], **project_revision(None, options.revision)}
    metadata = {key: value for key, value in imported.document["metadata"].items() if key not in ("name", "title")}
    kernel = named_manifest(
        kinds.IMPLEMENTATION, imported.name, imported.title, spec, imported.origin, **stated(metadata)
    )

    artifacts = collector.result().submission.artifacts
    source = sources.source_of(kernel, operation, artifacts.get)
    place = solution.origin.place(("spec",))
    if source is None:
        raise RefusedError(
            place.error("too-large", "Its code is above the limit, 1 MiB.", "Leave out what it does not use.")
        )
    # SOL-ExecBench binds to PyTorch by default, and FlashInfer-Bench to TVM's FFI.
    binding = build.get("binding") or ("torch" if "languages" in build else "tvm-ffi")
    if source.is_compiled and binding != "torch":
        hint = 'Bind it to PyTorch, and set "binding" to "torch".'
        raise RefusedError(place.error("bad-binding", f"The binding {shown(binding)} is not supported.", hint))
    if obstacles := source.obstacles(is_recorded=False):
        raise RefusedError(place.error("bad-binding", f"It cannot be run: {obstacles[0]}.", "Mend its `sources`."))
    if (solved := optional(solution, str, "definition")) != operation.title:
        message = f"It says that it solves {shown(solved)}, and is checked against {operation.title}."
        plan.findings.append(solution.origin.place(("definition",)).warning("other-definition", message, "Check that."))
    plan.store(spec["source"]["fileName"], artifacts[spec["source"]["contentDigest"]], path)
    # Solutions of one definition often have one file name, each in a folder of its own.
    name = imported.name if path.stem == "solution" else path.stem
    return stored_entry(name, [project, kernel], replace(source, is_reference=False))
