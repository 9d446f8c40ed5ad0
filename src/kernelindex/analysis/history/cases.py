"""Pairs the runs of two revisions, and judges what became of each case."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal

from kernelindex.analysis.history.lines import Case, Entry, Line, gpu_key, median_of
from kernelindex.analysis.history.series import gap_of
from kernelindex.analysis.history.steps import Change, judge_change, leaves_level, noise_of
from kernelindex.format.published.index import Interval

CaseOutcome = Literal["slower", "faster", "noise", "began_to_fail", "fixed", "no_figure", "vanished", "added"]


@dataclass(frozen=True)
class Pair:
    """The runs of the old and the new revision in one line. One of the two may have none."""

    line: Line
    old: Sequence[Entry]
    new: Sequence[Entry]


@dataclass(frozen=True)
class Side:
    """What one revision gave in one case."""

    revision: str
    kernel: str
    """As the old side, it is not the case's if that kernel replaced this one."""
    runs: tuple[str, ...]
    value: float | None
    """The median of the runs. None if the newest of them gives no figure, and `reason` then says why."""
    interval: Interval | None = None
    reason: str | None = None


@dataclass(frozen=True)
class CaseDiff(Case):
    outcome: CaseOutcome
    old: Side | None
    new: Side | None
    change: float | None = None
    """`new / old - 1`."""
    slowdown: float | None = None
    """0.4 is 40% slower, whether the value is a time or a rate."""
    noise: float | None = None
    real: bool = False
    """Whether the change is more than `noise`, or the runs of other revisions confirm it."""
    regression: bool = False
    """Whether it counts against the new revision: it began to fail, or is really slower by more than `fail_over`."""


def pair_in(line: Line, old_runs: Collection[str], new_runs: Collection[str]) -> Pair:
    """Choose the runs to compare: from one environment if both revisions were measured in it."""
    old = [entry for entry in line.entries if entry.run.digest in old_runs]
    new = [entry for entry in line.entries if entry.run.digest in new_runs]
    shared = _environments(old) & _environments(new)
    if shared:
        new = _like_newest([entry for entry in new if entry.group.environment.digest in shared])
        chosen = _environments(new)
        old = [entry for entry in old if entry.group.environment.digest in chosen]
    return Pair(line, _like_newest(old), _like_newest(new))


def _environments(entries: Sequence[Entry]) -> set[str]:
    return {entry.group.environment.digest for entry in entries}


def _like_newest(entries: Sequence[Entry]) -> list[Entry]:
    """Keep the runs of the newest one's code and environment. A version's name can cover several states of the code."""

    def setup(entry: Entry) -> tuple[str, str]:
        return entry.run.implementation.digest, entry.group.environment.digest

    return [entry for entry in entries if setup(entry) == setup(entries[-1])]


def with_earlier_stand_in(pair: Pair, earlier: Collection[str]) -> Pair:
    """Where the old revision skipped a case or failed it, compare with the last of the `earlier` ones that did not.

    Otherwise a slowdown on the night after a broken one would never be compared with anything.
    """
    if not pair.new or _has_figure(pair.old):
        return pair
    candidates = [entry for entry in pair.line.entries if entry.revision in earlier]
    if _has_figure(pair.new):
        candidates = [entry for entry in candidates if entry.value]
    elif pair.old:
        return pair  # It failed before, and still does.
    if not candidates:
        return pair
    old_runs = {entry.run.digest for entry in candidates if entry.revision == candidates[-1].revision}
    return pair_in(pair.line, old_runs, {entry.run.digest for entry in pair.new})


def _has_figure(entries: Sequence[Entry]) -> bool:
    return bool(entries and entries[-1].value)


def with_replacements_joined(pairs: Sequence[Pair]) -> list[Pair]:
    """Where none of a project's kernels carries on in a case, compare its best old one with its best new one.

    A function may have been renamed, and a library numbers its kernels anew in each release.
    """
    by_case: dict[Hashable, list[Pair]] = defaultdict(list)
    for pair in pairs:
        by_case[_case_of_project(pair)].append(pair)

    joined: list[Pair] = []
    for of_case in by_case.values():
        joined += _with_best_joined(of_case)
    return joined


def _case_of_project(pair: Pair) -> Hashable:
    case = pair.line.case
    project = pair.line.entries[-1].run.implementation.project
    # A baseline replaces no other kernel, and nor does one that has no project.
    owner = project.name if project and not case.baseline else case.kernel
    gpu = gpu_key(case.environment)
    return owner, case.workload.digest, case.protocol.digest, gpu, case.metric


def _with_best_joined(pairs: Sequence[Pair]) -> Sequence[Pair]:
    vanished = [pair for pair in pairs if _has_figure(pair.old)]
    added = [pair for pair in pairs if _has_figure(pair.new)]
    if not vanished or not added or any(pair.old and pair.new for pair in pairs):
        return pairs
    best = min if pairs[0].line.better == "lower" else max
    before = best(vanished, key=lambda pair: median_of(pair.old))
    after = best(added, key=lambda pair: median_of(pair.new))
    line = Line(after.line.case, (*before.line.entries, *after.line.entries))
    others = [pair for pair in pairs if pair is not before and pair is not after]
    return [Pair(line, before.old, after.new), *others]


def case_diff(pair: Pair, assumed_noise: float) -> CaseDiff:
    """Compare a pair. `assumed_noise` applies to a line that is too short to show its own."""
    old, new = _side(pair.old), _side(pair.new)
    newest = (pair.new or pair.old)[-1]
    case = vars(replace(pair.line.case, environment=newest.group.environment))
    if not (old and new and old.value and new.value):
        return CaseDiff(**case, outcome=_outcome_without_figures(old, new), old=old, new=new)

    noise = noise_of([session.value for session in pair.line.sessions], assumed_noise)
    change = judge_change(old.value, new.value, pair.line.better, noise, (old.interval, new.interval))
    real = change.real or _history_confirms(pair, change)
    outcome: CaseOutcome = "noise"
    if real:
        outcome = "slower" if change.slowdown > 0 else "faster"
    return CaseDiff(
        **case,
        outcome=outcome,
        old=old,
        new=new,
        change=change.change,
        slowdown=change.slowdown,
        noise=noise,
        real=real,
    )


def _side(entries: Sequence[Entry]) -> Side | None:
    if not entries:
        return None
    runs = tuple(entry.run.digest for entry in entries)
    newest = entries[-1]
    kernel = newest.run.implementation.kernel
    if not newest.value:
        return Side(newest.revision, kernel, runs, None, reason=gap_of(newest).reason)
    intervals = [entry.run.interval for entry in entries if entry.value and entry.run.interval]
    interval = None
    if intervals:
        lows, highs = zip(*intervals, strict=True)
        interval = (median(lows), median(highs))
    return Side(newest.revision, kernel, runs, median_of(entries), interval)


def _outcome_without_figures(old: Side | None, new: Side | None) -> CaseOutcome:
    if new is None:
        return "vanished"
    if old is None:
        return "added"
    if old.value:
        return "began_to_fail"
    return "fixed" if new.value else "no_figure"


def _history_confirms(pair: Pair, change: Change) -> bool:
    """Say whether the line's other runs show a change that these two alone cannot."""
    line = pair.line
    position = {}
    for number, session in enumerate(line.sessions):
        position.update({entry.run.digest: number for entry in session.entries})
    start, end = position[pair.old[-1].run.digest], position[pair.new[-1].run.digest]
    between = [step for at, step in line.steps.items() if start < at <= end]
    if len(between) == 1:
        # A lasting step lies between the two, and they show more than half of it.
        return change.change / between[0].change > 0.5

    level_start = max((at for at in line.steps if at <= start), default=0)
    level = [session.value for session in line.sessions[level_start : start + 1]]
    return leaves_level(level, change)
