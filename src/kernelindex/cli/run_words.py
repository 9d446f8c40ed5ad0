"""A published run's facts, in the few words that a table's cell has room for."""

from kernelindex.model.index import Run
from kernelindex.model.wording import interval, metric_name

__all__ = ["interval", "legend", "licence", "metric_name", "rank", "trust"]


def trust(run: Run) -> str:
    flags = {
        "disputed": run.disputed,
        "stale": run.stale,
        "unchecked": not run.correctness_checked,
        "caveat": run.caveat,
    }
    return ", ".join((run.evidence, *(name for name, holds in flags.items() if holds)))


def licence(run: Run) -> str:
    stated = run.implementation.licence
    return f"{stated or 'unknown'}{', no source' * bool(stated and not run.deployable)}"


def rank(run: Run) -> str:
    return str(run.rank) if run.rank else ", ".join(run.reasons)


def legend(runs: list[Run]) -> list[str]:
    """For the words of `trust` that these runs have."""
    meanings = {
        "disputed": "a controlled rerun gave another figure",
        "stale": "not re-observed recently",
        "unchecked": "no correctness check is stated",
        "caveat": "see `show`",
    }
    used = {word for run in runs for word in trust(run).split(", ")}
    notes = [f"{word}: {meaning}" for word, meaning in meanings.items() if word in used]
    return [f"({'; '.join(notes)})"] if notes else []
