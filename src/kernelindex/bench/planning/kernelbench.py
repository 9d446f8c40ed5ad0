"""The cases of a KernelBench problem, or of a whole run of generated kernels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from kernelindex.bench.checks.errors import Tolerance
from kernelindex.bench.checks.oracle import Signature
from kernelindex.bench.planning.plan import (
    REFERENCE,
    Case,
    Entry,
    Options,
    Plan,
    kernel_manifests,
    kernel_spec,
    known_setting,
    read_code,
    reference_entry,
    refuse_options,
    stored_entry,
)
from kernelindex.bench.points import dtype_name
from kernelindex.bench.problems.kernelbench import GENERATOR, PRECISIONS, KernelBenchModule
from kernelindex.bench.problems.sources import KernelSource
from kernelindex.bench.runs import Entrant
from kernelindex.bench.signature import derived_operation, derived_workload
from kernelindex.format.artifacts import source_citation
from kernelindex.format.fields import stated
from kernelindex.format.findings import Place, RefusedError, SetupError, wrong_argument
from kernelindex.format.kinds import OPERATION
from kernelindex.format.manifests import Manifest
from kernelindex.format.naming import named_manifest
from kernelindex.format.parsing.documents import Origin
from kernelindex.importers.kernelbench import mapping
from kernelindex.importers.kernelbench.checkout import MODES, PROBLEMS, Checkout
from kernelindex.importers.kernelbench.evaluations import generation_of

_GENERATED = re.compile(r"level_([0-9]{1,3})_problem_([0-9]{1,6})_sample_([0-9]{1,6})_kernel\.py")
_EAGER = next(mode for mode in MODES.values() if mode.baseline)


def is_clone(folder: Path) -> bool:
    return (folder / PROBLEMS / "level1").is_dir()


def plan_module(path: Path, code: bytes, kernels: Sequence[Path], options: Options, stored: Iterable[Manifest]) -> Plan:
    """Plan one problem. `stored` are the registry's operations of KernelBench. Raises RefusedError."""
    plan = Plan()
    entries = plan.own_kernels(kernels, options)
    file = path.resolve()
    checkout = _clone_with(file, code)
    operations = list(stored) if checkout else []
    for precision in _precisions(options, None):
        if checkout:
            problems = mapping.Problems(checkout, operations, precision)
            case = _case(plan, checkout, problems, file.parent.name, file.name, precision)
        else:
            case = _derived_case(plan, path, code, path.stem, None, precision)
        plan.cases.append(replace(case, label=precision, place=Place(str(path)), entries=[*case.entries, *entries]))
    return plan


def _clone_with(file: Path, code: bytes) -> Checkout | None:
    """Return the clone whose commit has this very module. An edited module is another problem."""
    clone = file.parent.parent.parent
    if not is_clone(clone) or not (clone / ".git").exists():
        return None
    checkout = Checkout(clone, "HEAD", with_timings=False)
    path = file.relative_to(clone).as_posix()
    if not path.startswith(f"{PROBLEMS}/") or not checkout.blob(path):
        return None
    committed = checkout.read(path).replace(b"\r\n", b"\n")
    return checkout if committed == code else None


def plan_run(clone: Path, folders: Sequence[Path], options: Options, stored: Iterable[Manifest]) -> Plan:
    """Plan every problem that the folders have generated kernels for, each with its baseline. Raises RefusedError."""
    if not folders:
        hint = "Give a folder of level_1_problem_2_sample_0_kernel.py files after the clone."
        raise wrong_argument("KERNEL", "There is no kernel to evaluate.", hint)
    plan = Plan()
    try:
        checkout = Checkout(clone, None, with_timings=False)
    except SetupError as refusal:
        hint = "Give a clone of KernelBench, with any edits to its problems committed."
        raise SetupError(replace(refusal.findings[0], hint=hint)) from None
    by_problem: dict[tuple[str, int, int], list[Entry]] = defaultdict(list)
    for given in folders:
        for precision, level, number, entry in _generated_in(plan, given, options, len(folders) > 1):
            by_problem[precision, level, number].append(entry)

    operations = list(stored)
    precisions = {precision for precision, _, _ in by_problem}
    problems = {precision: mapping.Problems(checkout, operations, precision) for precision in precisions}
    for precision, level, number in sorted(by_problem):
        entries = by_problem[precision, level, number]
        origin = Origin(Place(entries[0].source.path or ""))
        try:
            module = problems[precision].numbered(f"level{level}", number, origin)
        except RefusedError as refusal:
            hint = "Check the file's name, and that the clone is the one that it was generated for."
            raise RefusedError(replace(refusal.findings[0], hint=hint)) from None
        case = _case(plan, checkout, problems[precision], f"level{level}", module, precision)
        plan.cases.append(replace(case, entries=[*case.entries, *entries]))
    return plan


def _generated_in(
    plan: Plan, given: Path, options: Options, is_one_of_several: bool
) -> Iterator[tuple[str, int, int, Entry]]:
    """Yield each kernel of a run's folder, or one such file, after its precision, its level and its problem."""
    files = sorted(given.iterdir()) if given.is_dir() else [given]
    matches = [match for file in files if file.is_file() and (match := _GENERATED.fullmatch(file.name))]
    if not matches:
        hint = "Give the folder of a run, with files such as level_1_problem_2_sample_0_kernel.py."
        raise wrong_argument(str(given), "There is no generated kernel here.", hint)
    folder = files[0].parent
    generation = generation_of(folder / "eval_results.json", None, None, None)
    writer = options.project or generation.model or folder.resolve().name
    for match in matches:
        file = folder / match[0]
        level, number, sample = map(int, match.groups())
        entry = _generated(plan, file, sample, writer, generation.model, generation.run_name, options)
        if is_one_of_several:
            name = f"{folder.resolve().name}/{file.stem}"
            entry = replace(entry, entrant=replace(entry.entrant, name=name))
        for precision in _precisions(options, generation.precision):
            yield precision, level, number, entry


def _precisions(options: Options, default: str | None) -> list[str]:
    refuse_options(options, "A problem of KernelBench has its own sizes, and only a forward pass.", "--size", "--pass")
    precisions = [dtype_name(dtype) for dtype in options.dtypes or [default or "fp32"]]
    if unknown := [precision for precision in precisions if precision not in PRECISIONS]:
        raise wrong_argument("--dtype", f"KernelBench has no precision {unknown[0]}.", "Use fp32, fp16 or bf16.")
    return list(dict.fromkeys(precisions))


def _generated(
    plan: Plan, file: Path, sample: int, writer: str, model: str | None, run_name: str | None, options: Options
) -> Entry:
    """Describe a kernel as `import kernelbench --eval` does, so that `score` reads both alike."""
    code = read_code(file, may_be_empty=True) or b"\n"
    plan.store(file.name, code, file)
    called = {"language": "python", "symbol": f"{writer}/sample_{sample}/ModelNew.forward"}
    spec = kernel_spec(called, source_citation(file.name, code), options.revision or run_name, options.licence)
    label = f"{writer}, sample {sample}" if sample else writer
    manifests = partial(kernel_manifests, label, spec, writer, stated({"model": model}))
    return Entry(Entrant(file.stem, manifests), KernelSource({file.name: code}, file.name))


def _case(plan: Plan, checkout: Checkout, problems: mapping.Problems, level: str, file: str, precision: str) -> Case:
    """Return a problem's case with its baseline alone. It has the importer's manifests, so that their runs meet."""
    path = f"{PROBLEMS}/{level}/{file}"
    place = checkout.place(path)
    code = checkout.read(path)
    label = f"{level}/{file.removesuffix('.py')} {precision}"
    try:
        posed = problems.posed(level, file, Origin(place))
    except RefusedError:
        # Its inputs cannot be read without running it. `score` still knows it by this name.
        name = f"kernelbench-l{level.removeprefix('level')}-{file.removesuffix('.py')}"
        title = file.removesuffix(".py").partition("_")[2].replace("_", " ").strip()
        title += "" if precision == "fp32" else f" ({precision})"
        return replace(_derived_case(plan, Path(place.path), code, name, title, precision), label=label)
    plan.store(file, code, Path(place.path))
    pytorch = mapping.project(Origin(place))
    manifests = [pytorch, mapping.implementation(posed.problem, _EAGER, posed.operation, pytorch)]
    baseline = stored_entry(REFERENCE, manifests, KernelSource({file: code}, is_reference=True), is_baseline=True)
    recipe = KernelBenchModule(code=code, precision=precision)
    return Case(label, place, recipe, known_setting(posed.operation, posed.workload), [baseline])


def _derived_case(plan: Plan, path: Path, code: bytes, name: str, title: str | None, precision: str) -> Case:
    def describe(signature: Signature) -> tuple[Manifest, Manifest]:
        operation = derived_operation(name, signature, code)
        if title:
            operation = named_manifest(OPERATION, operation.name, title, dict(operation.spec), operation.origin)
        data = {"generator": f"{GENERATOR}_{precision}", "seed": 0}
        return operation, derived_workload(operation, signature, Tolerance(), data)

    plan.store(path.name, code, path)
    recipe = KernelBenchModule(code=code, precision=precision)
    return Case(precision, Place(str(path)), recipe, describe, [reference_entry(path.name, code)])
