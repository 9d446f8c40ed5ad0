"""Lets a long task report its progress without knowing about terminals."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a step's name, the number of units done, and the total number."""


def no_progress(step: str, done: int, total: int) -> None:
    """Ignore progress. This is the default, for callers that show none."""
