"""`validate`: check a whole registry."""

from functools import partial
from pathlib import Path

from kernelindex.format.findings import in_order
from kernelindex.format.progress import Progress, no_progress
from kernelindex.registry import transaction
from kernelindex.registry.contents import Registry
from kernelindex.registry.git.history import ignored_records, refuse_sparse
from kernelindex.registry.survey import Survey, survey, survey_partition
from kernelindex.registry.tree import FolderTree, find_root
from kernelindex.report.validation import Validation


def validate_registry(
    root: Path | None = None, workers: int | None = None, progress: Progress = no_progress
) -> Validation:
    """Check every file of the registry. Raises SetupError."""
    root = find_root(root)
    refuse_sparse(root)
    with transaction.reading(root):
        registry = Registry(FolderTree(root))
        result: Survey[None] = survey(registry, partial(survey_partition, registry, None), workers, progress)
        findings = in_order((*result.findings, *transaction.unfinished_write(root), *ignored_records(root)))
        return Validation(findings, result.files, result.counts, result.serving)
