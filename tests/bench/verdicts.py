"""A problem with kernels whose verdicts are known."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tests.bench.test_recording import quick


@dataclass(frozen=True)
class Case:
    reference: Callable
    inputs: Callable
    right: Mapping[str, Callable] = field(default_factory=dict)
    wrong: Mapping[str, Callable] = field(default_factory=dict)
    backward: bool = False
    fixed: tuple[str, ...] = ()

    def results(self):
        kernels = {"base": self.reference, **self.right, **self.wrong}
        passes = ("backward",) if self.backward else ("forward",)
        return quick(kernels, self.inputs, passes=passes, fixed=self.fixed).results

    def misjudged(self):
        """Return each kernel that gets the wrong verdict, with what is said of it."""
        found = {}
        for name, result in self.results().items():
            if result.status != ("incorrect_numerical" if name in self.wrong else "passed"):
                found[name] = result.problem or "passed"
        return found
