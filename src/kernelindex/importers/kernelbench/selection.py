"""`--only`: problems by part of their name, or by wildcards."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from kernelindex.manifest.hints import nearest, shown
from kernelindex.model.findings import Place, SetupError


def chosen_problems(problems: Collection[str], patterns: Sequence[str], place: Place) -> set[str]:
    """Each is written `level1/29_Softplus.py`. Raises SetupError for a pattern that matches none."""
    for pattern in patterns:
        if not any(_matches(problem, pattern) for problem in problems):
            meant = nearest(pattern, {problem.partition("/")[2] for problem in problems})
            hint = f"Did you mean `{meant}`?" if meant else "Give part of a name such as level1/29_Softplus.py."
            raise SetupError(place.error("no-runs", f"--only {shown(pattern)} matches no timed problem.", hint))
    return {problem for problem in problems if not patterns or any(_matches(problem, one) for one in patterns)}


def _matches(problem: str, pattern: str) -> bool:
    problem, pattern = problem.lower(), pattern.lower()
    if any(wildcard in pattern for wildcard in "*?["):
        return fnmatchcase(problem, pattern) or fnmatchcase(problem.partition("/")[2], pattern)
    return pattern in problem
