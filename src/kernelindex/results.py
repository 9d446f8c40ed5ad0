"""The types that `kernelindex.Index` and `kernelindex.commands` return, for annotations and `isinstance`."""

from kernelindex.analysis.compare import Comparison
from kernelindex.analysis.history.diff import Diff
from kernelindex.analysis.history.series import History, Series
from kernelindex.analysis.models.coverage import ModelAnswer
from kernelindex.analysis.models.known import KnownModel
from kernelindex.analysis.scores import Contests, Score, Scores
from kernelindex.analysis.search.query import Answer, Match
from kernelindex.analysis.serving.answer import ServingAnswer
from kernelindex.format.findings import Finding
from kernelindex.format.published.dossier import Attestation, Dossier, SealedAttestation
from kernelindex.format.published.index import Catalog, Group, OperationGroups, Run
from kernelindex.format.published.serving import Cohort, ModelCohorts, ServingDossier
from kernelindex.gate.result import Check, Concern
from kernelindex.index.citation import Citation
from kernelindex.index.kernel_source import KernelSource
from kernelindex.index.verify.verifier import Verification
from kernelindex.report.adding import AddReport
from kernelindex.report.hosting import Build, InitReport
from kernelindex.report.reviewing import Review, StatementReport
from kernelindex.report.submitting import Submitted
from kernelindex.report.validation import Digests, Validation

__all__ = [
    "AddReport",
    "Answer",
    "Attestation",
    "Build",
    "Catalog",
    "Check",
    "Citation",
    "Cohort",
    "Comparison",
    "Concern",
    "Contests",
    "Diff",
    "Digests",
    "Dossier",
    "Finding",
    "Group",
    "History",
    "InitReport",
    "KernelSource",
    "KnownModel",
    "Match",
    "ModelAnswer",
    "ModelCohorts",
    "OperationGroups",
    "Review",
    "Run",
    "Score",
    "Scores",
    "SealedAttestation",
    "Series",
    "ServingAnswer",
    "ServingDossier",
    "StatementReport",
    "Submitted",
    "Validation",
    "Verification",
]
