"""The user's own way of timing, which `record` takes in place of ours."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from kernelindex.bench.timing.clocks import MAX_SAMPLES, MIN_SAMPLES, Call
from kernelindex.format.findings import wrong_argument
from kernelindex.format.naming import token
from kernelindex.format.units import is_time, nanoseconds, unit_of
from kernelindex.importers.files import finite


@dataclass(frozen=True)
class OwnTimer:
    name: str
    samples: Callable[[Call], Iterable[float]] | Mapping[str, Iterable[float]]
    """Either a function that times a call many times, or each kernel's samples by its name."""
    unit: str
    notes: str = ""
    """How it measures. The notes go in the protocol, so only results with the same notes compete."""

    def samples_of(self, kernel: str, call: Call) -> list[int]:
        """Return a kernel's samples in nanoseconds. Raises SetupError if they are unusable."""
        unit = unit_of(self.unit)
        if not unit or not is_time(unit):
            raise wrong_argument("timer", f"{self.unit!r} is no unit of time.", "Give ns, us, ms or s.")
        given = self.samples.get(kernel) if isinstance(self.samples, Mapping) else self.samples(call)
        if not isinstance(given, Iterable):
            given = []
        values = [finite(float(value)) for value in given]
        usable = [nanoseconds(value, unit) for value in values if value is not None and value >= 0]
        if len(usable) < len(values) or not MIN_SAMPLES <= len(usable) <= MAX_SAMPLES:
            message = f"The timer gives {kernel} {len(values)} samples, of which {len(usable)} are times."
            hint = f"Give {MIN_SAMPLES} to {MAX_SAMPLES:,} single times, as do_bench does with return_mode='all'."
            raise wrong_argument("timer", message, hint)
        return usable

    def protocol(self) -> tuple[dict[str, str], str]:
        """Return its fields of the protocol's `measurement`, and its part of the notes."""
        notes = f"The submitter's own timer gave the samples. {self.notes}".strip()
        return {"timer": token(self.name)}, notes
