"""Which corrections are in force, and what they do to runs and attestations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from graphlib import TopologicalSorter

from kernelindex.manifest.instants import epoch_seconds
from kernelindex.manifest.manifests import Manifest


class Corrections:
    """A correction is in force unless one in force targets it."""

    def __init__(self, corrections: Iterable[Manifest]) -> None:
        self._by_target: dict[str, list[Manifest]] = defaultdict(list)
        digests = []
        for correction in corrections:
            self._by_target[correction.spec["targetDigest"]].append(correction)
            digests.append(correction.digest)
        # A digest covers its target's digest, so corrections cannot target each other in a circle.
        undone_by = {digest: [other.digest for other in self._by_target.get(digest, ())] for digest in digests}
        self.in_force: set[str] = set()
        for digest in TopologicalSorter(undone_by).static_order():
            if self.in_force.isdisjoint(undone_by[digest]):
                self.in_force.add(digest)

    def reasons(self, run: str) -> set[str]:
        return {"SUPERSEDED" if "replacementDigest" in c.spec else "RETRACTED" for c in self.in_force_on(run)}

    def history(self, run: str) -> list[Manifest]:
        """The corrections of a run and those that undo them, oldest first."""
        found = list(self._by_target.get(run, ()))
        for correction in found:
            found += self._by_target.get(correction.digest, ())
        return sorted(found, key=lambda correction: (epoch_seconds(correction.spec["createdAt"]), correction.digest))

    def circular(self) -> Iterator[Manifest]:
        """The supersessions whose replacement is, in the end, superseded by their own target."""
        for target in self._by_target:
            for correction in self.in_force_on(target):
                if target in self._successors(correction):
                    yield correction

    def in_force_on(self, target: str) -> list[Manifest]:
        return [correction for correction in self._by_target.get(target, ()) if correction.digest in self.in_force]

    def _successors(self, correction: Manifest) -> set[str]:
        found, pending = set(), [correction]
        while pending:
            if (replacement := pending.pop().spec.get("replacementDigest")) and replacement not in found:
                found.add(replacement)
                pending += self.in_force_on(replacement)
        return found
