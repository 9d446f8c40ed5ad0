"""What a change moves on the frontiers of serving cohorts, and the concerns about that."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from kernelindex.analysis.summaries import named_summary
from kernelindex.format.kinds import MODEL
from kernelindex.format.manifests import Manifest
from kernelindex.format.published.serving import Cohort, ServingRun
from kernelindex.format.wording import serving as wording
from kernelindex.format.wording.text import clipped, listed
from kernelindex.gate.concerns import are_only_corrections, of_caveats
from kernelindex.gate.result import CohortChange, Concern, ModelChange, ServingRunChange, StoredFile
from kernelindex.registry.rules.references import root_of


def cohort_changes(before: Sequence[Cohort], after: Sequence[Cohort]) -> Iterator[tuple[str, CohortChange]]:
    """Yield each cohort in which a run arrives or moves, with the digest of its model."""
    old_cohorts = {cohort.key: cohort for cohort in before}
    for cohort in after:
        if change := _cohort_change(old_cohorts.get(cohort.key), cohort):
            yield cohort.model.digest, change


def model_changes(
    before: Mapping[str, Manifest],
    after: Mapping[str, Manifest],
    moves: Iterable[tuple[str, CohortChange]],
    files: Sequence[tuple[Manifest, StoredFile]],
) -> Iterator[ModelChange]:
    """Yield a change for each model that gains a file or whose cohorts change.

    `before` and `after` are a partition's manifests. `files` pairs each new file with the manifest
    that it holds or signs.
    """
    cohorts: dict[str, list[CohortChange]] = defaultdict(list)
    for digest, cohort in moves:
        cohorts[digest].append(cohort)
    added: dict[str, list[StoredFile]] = defaultdict(list)
    for manifest, file in files:
        if root := root_of(manifest, after.get):
            added[root.digest].append(file)
    for digest, model in after.items():
        if model.kind == MODEL and (digest in cohorts or digest in added):
            yield ModelChange(named_summary(model), digest not in before, tuple(added[digest]), tuple(cohorts[digest]))


def frontier_concerns(
    changes: Sequence[ModelChange], manifests: Mapping[str, Manifest], new: Sequence[Manifest]
) -> Iterator[Concern]:
    """Yield a concern for each published cohort whose frontier changes."""
    if are_only_corrections(new):
        return  # Each correction has its own concern, and the report's tables show what it moves.
    for change in changes:
        for cohort in change.cohorts:
            sentence = frontier_sentence(cohort)
            if sentence and not cohort.is_new:
                new_runs = (run.digest for run in cohort.runs if run.is_new)
                cause = manifests[next(new_runs, change.model.digest)]
                yield Concern("frontier", cause.origin.path, f"{change.model.title}, {cohort.title}: {sentence}")


def serving_caveat_concerns(changes: Sequence[ModelChange]) -> Iterator[Concern]:
    """Give one concern for each caveat that new serving runs carry."""
    files_by_caveat: dict[str, list[StoredFile]] = defaultdict(list)
    for change in changes:
        caveats_of = {run.digest: run.caveats for cohort in change.cohorts for run in cohort.runs}
        for file in change.added:
            for caveat in caveats_of.get(file.digest or "", ()):
                files_by_caveat[caveat].append(file)
    return of_caveats(files_by_caveat, "serving run")


def frontier_sentence(cohort: CohortChange) -> str:
    """Say who joins and who leaves a cohort's frontier. Return an empty string if nobody does."""
    joining = [run for run in cohort.runs if run.on_frontier and not run.on_frontier_before]
    leaving = [run for run in cohort.runs if run.on_frontier_before and not run.on_frontier]
    parts = []
    if joining:
        parts.append(f"{_labels(joining)} {'joins' if len(joining) == 1 else 'join'} the frontier")
    if leaving:
        verb = "leaves" if len(leaving) == 1 else "leave"
        parts.append(f"{_labels(leaving)} {verb} {'it' if joining else 'the frontier'}")
    return f"{', and '.join(parts)}." if parts else ""


def _cohort_change(before: Cohort | None, after: Cohort) -> CohortChange | None:
    old_runs = {run.digest: run for run in before.runs} if before else {}
    moved = {run.digest for run in after.runs if _has_moved(old_runs.get(run.digest), run)}
    if not moved:
        return None
    runs = []
    for run in after.runs:
        if run.digest in moved or run.on_frontier:
            runs.append(_run_change(old_runs.get(run.digest), run, after))
    return CohortChange(
        key=after.key,
        title=wording.cohort_name(after),
        is_new=before is None,
        run_count=len(after.runs),
        frontier_before=before.frontier if before else (),
        frontier=after.frontier,
        runs=tuple(runs),
    )


def _has_moved(before: ServingRun | None, after: ServingRun) -> bool:
    return before is None or (before.on_frontier, before.reasons) != (after.on_frontier, after.reasons)


def _run_change(before: ServingRun | None, after: ServingRun, cohort: Cohort) -> ServingRunChange:
    return ServingRunChange(
        digest=after.digest,
        name=after.name,
        label=wording.run_label(after),
        is_new=before is None,
        figures=wording.compared_measurements(after, cohort),
        on_frontier_before=before is not None and before.on_frontier,
        on_frontier=after.on_frontier,
        reasons=after.reasons,
        caveats=after.caveats,
    )


def _labels(runs: Sequence[ServingRunChange]) -> str:
    labels = []
    for run in runs:
        first = run.figures[0]  # A run that is or was on a frontier has a compared figure.
        labels.append(
            f"{clipped(run.label, wording.RUN_LABEL_WIDTH)} at {wording.serving_figure(first.value, first.unit)}"
        )
    return listed(labels, most=3)
