"""KernelBench's leaderboard: the figures of `kernelindex score` for every model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kernelindex.analysis.history.lines import Entry
from kernelindex.analysis.scores import (
    LEVEL_SIZES,
    Attempt,
    Attempted,
    Score,
    by_attempt,
    results_in,
    sample_order,
    score_of,
    without_sample,
)
from kernelindex.format.published.index import CatalogEntry, Environment, Group

_OWN_TIMINGS = "kernelbench"
"""The source of KernelBench's timings of PyTorch, which is no entrant."""


@dataclass(frozen=True)
class Board:
    """The models that were measured on one level, precision and machine."""

    level: int
    precision: str
    environment: Environment
    scores: tuple[Score, ...]
    """Of each model's first sample, by fast_1 and then by correctness. Impossible runs count as not correct."""


@dataclass(frozen=True)
class LeaderboardPage:
    """kernelbench.json"""

    boards: tuple[Board, ...]


def attempted_in(entry: CatalogEntry, groups: Sequence[Group]) -> Iterator[Attempted]:
    """Yield the models' results for an operation, if it is a problem of KernelBench."""
    for attempt, number, result in results_in(entry, groups):
        if result.run.source != _OWN_TIMINGS and not result.run.implementation.baseline:
            bare_group = replace(result.group, runs=(), records=())
            yield attempt, number, Entry(result.run, bare_group)


def leaderboard_facts(results: Iterable[Attempted]) -> LeaderboardPage:
    attempts = by_attempt(results)
    # Only the first sample counts, so that drawing more of them gains nothing.
    first_samples: dict[Attempt, Attempt] = {}
    for attempt in sorted(attempts, key=sample_order):
        first_samples.setdefault(without_sample(attempt), attempt)

    scores: dict[tuple[int, str, Environment], list[Score]] = defaultdict(list)
    for attempt in first_samples.values():
        if len(attempts[attempt]) <= LEVEL_SIZES.get(attempt.level, 0):  # Otherwise the level's size is unknown.
            scores[attempt.level, attempt.precision, attempt.environment].append(_score(attempt, attempts[attempt]))
    boards = [Board(*setting, tuple(sorted(own, key=_best_first))) for setting, own in scores.items()]
    boards.sort(key=lambda board: (board.level, -len(board.scores), board.precision, board.environment.digest))
    return LeaderboardPage(tuple(boards))


def _score(attempt: Attempt, by_problem: Mapping[int, list[Entry]]) -> Score:
    """Score an attempt as `score` does, except that an impossible run earns nothing."""
    as_published = score_of(attempt, by_problem)
    if not as_published.impossible:
        return as_published
    possible = {number: [_unranked_if_impossible(one) for one in own] for number, own in by_problem.items()}
    return replace(score_of(attempt, possible), impossible=as_published.impossible)


def _unranked_if_impossible(result: Entry) -> Entry:
    return Entry(replace(result.run, rank=None), result.group) if result.run.impossible else result


def _best_first(score: Score) -> tuple[object, ...]:
    return -(score.fast[0].count or 0), -score.correct, score.label, score.revision or "", score.project.digest
