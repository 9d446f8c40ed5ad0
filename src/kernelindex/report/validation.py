"""What `validate` and `digest` found."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kernelindex.format.findings import Finding, has_errors
from kernelindex.format.published.index import Counts
from kernelindex.format.published.serving import ServingCounts
from kernelindex.format.wording.figures import serving_size, size_of
from kernelindex.format.wording.text import counted
from kernelindex.report.blocks import Block, Paragraph, finding_blocks, tally


@dataclass(frozen=True)
class Validation:
    findings: tuple[Finding, ...]
    files: int
    counts: Counts | None
    """None where only some files were checked."""
    serving: ServingCounts = field(default_factory=ServingCounts)


@dataclass(frozen=True)
class ManifestDigest:
    digest: str
    kind: str
    name: str
    path: str


@dataclass(frozen=True)
class Digests:
    findings: tuple[Finding, ...]
    manifests: tuple[ManifestDigest, ...]


def validation_blocks(result: Validation) -> Iterator[Block]:
    yield from finding_blocks(result.findings)
    checked = counted(result.files, "file")
    if result.counts and not has_errors(result.findings):
        checked += f", with {size_of(result.counts)}"
        if result.serving.models:
            checked += f", and {serving_size(result.serving)}"
    yield Paragraph(f"Checked {checked}: {tally(result.findings)}.")


def digest_blocks(result: Digests) -> Iterator[Block]:
    for manifest in result.manifests:
        yield Paragraph(f"{manifest.digest}  {manifest.kind}  {manifest.name}")
