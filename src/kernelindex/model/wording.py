"""Words for published facts that the commands and the pages share."""

from kernelindex.model.attestations import Attestation
from kernelindex.model.dossier import Dossier
from kernelindex.model.figures import figure
from kernelindex.model.index import Metric, Run

LEADS = {
    "none": "No run is ranked.",
    "unopposed": "The leader is unopposed: no other implementation is ranked.",
    "within_noise": "The lead is within noise.",
    "unknown": "Whether the lead is real is unknown: one of the best two kernels has no interval.",
    "clear": "The lead is clear.",
}
NANOSECONDS = Metric("latency", "mean", "ns", "lower")

_CLAIMS = {
    "reproduced": "reproduced",
    "could_not_reproduce": "could not reproduce",
    "environment_note": "notes the environment of",
    "regression_observed": "saw a regression in",
    "controlled_rerun": "reran",
}
_MISSING = {"licence": "a known licence", "install_or_source": "an install recipe or source"}


def interval(run: Run, metric: Metric | None) -> str:
    return " to ".join(figure(bound, metric) for bound in run.interval) if run.interval else "-"


def metric_name(metric: Metric | None) -> str:
    return f"{metric.statistic} {metric.name}" if metric else "no measurement"


def deployability(run: Dossier) -> str:
    missing = " and ".join(_MISSING.get(name, name) for name in run.missing_for_deployable)
    return "yes" if run.deployable else f"no: it lacks {missing}"


def claim(said: Attestation) -> str:
    """What its author did to the run, as a verb."""
    return "vouches for" if said.type == "controlled_rerun" and not said.rerun else _CLAIMS[said.type]


def signed_percent(share: float | None) -> str:
    return "-" if share is None else f"{share:+.1%}" if abs(share) < 10 else f"{share + 1:.3g}×"
