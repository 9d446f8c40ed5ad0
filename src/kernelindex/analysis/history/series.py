"""A kernel's figures over its revisions, and the lasting steps in them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from kernelindex.analysis.history.lines import Case, Entry, Line, are_tied, entries_of, lines_of
from kernelindex.analysis.history.names import entries_named, read_entries
from kernelindex.analysis.history.steps import Change, judge_newest, noise_of
from kernelindex.analysis.published import IndexReader
from kernelindex.format.fields import Difference, differences, get_at
from kernelindex.format.published.index import Group, Interval
from kernelindex.format.wording.runs import why_unranked


@dataclass(frozen=True)
class Point:
    run: str
    revision: str
    observed_at: str
    value: float
    interval: Interval | None
    environment: str
    environment_changed: bool
    """Whether the point before it was measured in another environment, such as with another driver."""


@dataclass(frozen=True)
class Gap:
    """A run that gives no point, such as one that failed."""

    run: str
    revision: str
    observed_at: str
    reason: str


@dataclass(frozen=True)
class Step:
    """A change, at the first run that shows it."""

    run: str
    revision: str
    observed_at: str
    previous_revision: str
    before: float
    after: float
    change: float
    """`after / before - 1`."""
    slowdown: float
    """0.4 is 40% slower, whether the value is a time or a rate."""
    environment_changed: bool


@dataclass(frozen=True)
class Series(Case):
    noise: float
    """How far apart two of its recent values may lie by chance."""
    steps: tuple[Step, ...]
    unconfirmed: Step | None
    """The newest value, if it is beyond noise. Later runs will show whether that lasts."""
    failing: Gap | None
    """The newest run, if it gives no point."""
    order_known: bool
    """False if two revisions were observed at the same time, and published together."""
    points: tuple[Point, ...]
    gaps: tuple[Gap, ...]

    @property
    def run_count(self) -> int:
        return len(self.points) + len(self.gaps)


@dataclass(frozen=True)
class SetupChange:
    """How the environment or protocol of a revision's run differs from the run's before it."""

    run: str
    revision: str
    differences: tuple[Difference, ...]


@dataclass(frozen=True)
class History:
    name: str
    series: tuple[Series, ...]
    environment_changes: tuple[SetupChange, ...]


def history(reader: IndexReader, name: str, gpu: str | None) -> History:
    """Return the series of the project, kernel or operation `name`. Raises RefusedError if the index has none."""
    lines = lines_of(entries_named(read_entries(reader, name), name, gpu))
    series = tuple(_series(line) for line in lines)
    return History(name, series, tuple(_environment_changes(reader, series)))


def series_of(groups: Iterable[Group], least_runs: int = 1) -> list[Series]:
    """Return a series for each kernel, workload and GPU that has so many runs in these published groups."""
    return [_series(line) for line in lines_of(entries_of(groups), least_runs)]


def has_news(series: Series) -> bool:
    """Say whether a series shows a change or a new failure. One that has never worked shows none."""
    return bool(series.steps or series.unconfirmed or (series.failing and series.points))


def gap_of(entry: Entry) -> Gap:
    run = entry.run
    return Gap(run.digest, entry.revision, run.observed_at, why_unranked(run) or "impossible")


def _series(line: Line) -> Series:
    newest = line.entries[-1]
    return Series(
        **vars(line.case),
        noise=noise_of([session.value for session in line.sessions]),
        steps=tuple(_step(line, position, change) for position, change in line.steps.items()),
        unconfirmed=_unconfirmed(line),
        failing=None if newest.value else gap_of(newest),
        order_known=not any(are_tied(*pair) for pair in pairwise(line.entries)),
        points=tuple(_points(line)),
        gaps=tuple(gap_of(entry) for entry in line.entries if not entry.value),
    )


def _points(line: Line) -> Iterator[Point]:
    previous_environment = None
    for entry in line.entries:
        if value := entry.value:
            run, environment = entry.run, entry.group.environment.digest
            changed = previous_environment not in (None, environment)
            yield Point(run.digest, entry.revision, run.observed_at, value, run.interval, environment, changed)
            previous_environment = environment


def _step(line: Line, position: int, change: Change) -> Step:
    last = line.sessions[position - 1].entries[-1]
    first = line.sessions[position].entries[0]
    return Step(
        run=first.run.digest,
        revision=first.revision,
        observed_at=first.run.observed_at,
        previous_revision=last.revision,
        before=change.before,
        after=change.after,
        change=change.change,
        slowdown=change.slowdown,
        environment_changed=first.group.environment.digest != last.group.environment.digest,
    )


def _unconfirmed(line: Line) -> Step | None:
    if len(line.sessions) < 2:
        return None
    *earlier, newest = line.sessions
    intervals = (earlier[-1].entries[-1].run.interval, newest.entries[-1].run.interval)
    change = judge_newest([session.value for session in earlier], newest.value, line.better, intervals)
    return _step(line, len(earlier), change) if change.real else None


def _environment_changes(reader: IndexReader, series: Sequence[Series]) -> Iterator[SetupChange]:
    """Yield each move from one environment to another once. Only a dossier has an environment's fields."""
    moves: dict[tuple[str, str], Point] = {}
    run_in: dict[str, str] = {}
    for one in series:
        for before, after in pairwise(one.points):
            if after.environment_changed:
                moves.setdefault((before.environment, after.environment), after)
                run_in |= {before.environment: before.run, after.environment: after.run}
    specs = {}
    for dossier in reader.each(reader.dossier, run_in.values()):
        specs[dossier.environment.digest] = get_at(dossier.manifests, ("environment", "spec"))
    for (old, new), point in moves.items():
        found = differences(specs[new], specs[old], "environment")
        yield SetupChange(point.run, point.revision, tuple(found))
