"""What differs in an index that version 0.1.0 built. Nothing else in the package knows of those.

There, `lead` was judged against any other implementation, also a kernel's own last revision, and `speedup` was
always over the group's best baseline. Today's values were in `standing` and `pairedSpeedup`, where it had those at all.
A run's `caveat` was its label alone.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from kernelindex.analysis.leads import by_implementation, direction_of, lead_by_figures, top_two
from kernelindex.analysis.ranking import finite_ratio
from kernelindex.format.published.index import Group, Header, Outcome, Run

_GENERATOR = "kernelindex-registry 0.1.0"

_Run = TypeVar("_Run", bound=Run)
_Outcome = TypeVar("_Outcome", bound=Outcome)


def is_earlier(header: Header) -> bool:
    return header.generator == _GENERATOR


def upgraded_groups(groups: Iterable[Group]) -> tuple[Group, ...]:
    """Give the fields of such an index's groups the meanings that they have today."""
    return tuple(replace(upgraded_outcome(group), runs=tuple(map(upgraded_run, group.runs))) for group in groups)


def upgraded_outcome(outcome: _Outcome) -> _Outcome:
    lead = outcome.standing or outcome.lead
    return replace(outcome, lead=lead, standing=lead)


def upgraded_run(run: _Run) -> _Run:
    implementation = run.implementation
    if not implementation.kernel:  # Its label is the nearest thing to a kernel's name that the index has.
        owner = f"{implementation.project.name}/" if implementation.project else ""
        implementation = replace(implementation, kernel=owner + implementation.label)
    return replace(run, implementation=implementation, speedup=run.paired_speedup or run.speedup)


def with_labels_as_caveats(group: Group, labels: Mapping[str, str | None]) -> Group:
    """Return a recomputed group in which each run's caveat is its label. `labels` has those by the run's digest."""
    runs = [replace(run, caveat=labels[run.digest]) if run.caveat else run for run in group.runs]
    return replace(group, runs=tuple(runs))


def as_published_earlier(group: Group, minimum_effect: float) -> Group:
    """Return a recomputed group as 0.1.0 published it, so that `verify` holds such an index to its own rules."""
    baseline = next((run.value for run in group.runs if run.digest == group.baseline), None)
    runs = []
    for run in group.runs:
        speedup = None
        if baseline and run.rank and run.value:
            speedup = finite_ratio(run.value, baseline, direction_of(group.metric))
        runs.append(replace(run, speedup=speedup))
    lead = lead_by_figures(top_two(runs, group.metric, by_implementation), minimum_effect)
    standing = lead_by_figures(top_two(runs, group.metric), minimum_effect)
    return replace(group, lead=lead, standing=standing, runs=tuple(runs))
