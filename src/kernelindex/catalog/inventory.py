"""What a registry's files hold, as reports list them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from kernelindex.manifest.kinds import KINDS
from kernelindex.model.figures import counted

SIGNATURE = "signature"


@dataclass(frozen=True)
class StoredFile:
    kind: str
    """A manifest's kind, `signature`, `artifact` or `source`."""
    name: str
    digest: str | None
    path: str


def by_kind(files: Iterable[StoredFile]) -> str:
    nouns = Counter(KINDS[file.kind].noun if file.kind in KINDS else file.kind for file in files)
    return ", ".join(counted(count, noun) for noun, count in nouns.most_common())
