"""How long work reports its progress, without knowing about terminals."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a step's name, the units done, and the units in all."""


def no_progress(step: str, done: int, total: int) -> None:
    """The default listener, for callers that show nothing."""
