"""Why a run has its level and an attestation its effect, in words."""

from collections.abc import Sequence

from kernelindex.manifest.digests import short
from kernelindex.model.figures import listed
from kernelindex.policy.partition import ResolvedRun
from kernelindex.policy.trust import Assessment, Trust

REASONS = {
    "COMMUNITY": "community attestations never change the evidence level",
    "RETRACTED": "it is retracted",
    "UNSIGNED": "it is not signed",
    "BAD_SIGNATURE": "a signature on it does not hold",
    "KEY_NOT_LISTED": "its key is not in signers.yaml",
    "KEY_OF_ANOTHER": "its key is listed under another name than its author's",
    "KEY_REVOKED": "its key is revoked",
    "NOT_A_RUNNER": "its key is a contributor's, not a runner's",
    "FIGURE_DISAGREES": "it names no rerun, so it vouches for the run itself, but it gives another figure",
    "RUN_NOT_PASSED": "the run did not pass",
    "RERUN_IS_THE_RUN": "the rerun is the run itself",
    "RERUN_NOT_RANKED": "the rerun is not ranked, having failed or been withdrawn",
    "OTHER_OPERATION": "the rerun is of another operation",
    "OTHER_IMPLEMENTATION": "the rerun is of another implementation",
    "OTHER_WORKLOAD": "the rerun is of another workload",
    "OTHER_PROTOCOL": "the rerun follows another protocol",
    "OTHER_METRIC": "the rerun measures something else",
    "OTHER_GPU": "the rerun is on another GPU",
}
_MISSING = {
    "source": "the implementation's source (stored here, or a repository and commit)",
    "samples_or_logs": "the run's raw samples or logs",
}


def effect_of(found: Assessment) -> str:
    return {
        "none": f"No effect: {'; '.join(REASONS[reason] for reason in found.reasons)}.",
        "vouches": "The runner vouches that it made this run, which verifies it.",
        "confirms": "The rerun agrees, which verifies both runs.",
        "disputes": "The rerun does not agree: it is verified itself, and the run is disputed.",
    }[found.effect]


def why_level(resolved: ResolvedRun, trust: Trust) -> str:
    within = f"{trust.tolerance * 100:.4g}%"
    if confirming := trust.of(resolved, "confirms"):
        why = f"It was run again by {_runners(confirming)}, and the figures agree within {within}."
    elif own := trust.made_by_runner(resolved):
        of_what = f", as a rerun of {short(own[0].run.run.digest)}" if own[0].rerun else ""
        why = f"It was made by {_runners(own)}{of_what}."
    elif resolved.missing_for_reproducible:
        why = f"No runner has repeated it, and it lacks {_missing(resolved)}."
    else:
        why = "Its source can be had, and its raw samples or logs are stored, but no runner has repeated it."
    if disputing := trust.of(resolved, "disputes"):
        why = why.replace("repeated it", "confirmed it")
        why += f" It is disputed: a rerun by {_runners(disputing)} differs by more than {within}."
    return why


def what_would_raise(resolved: ResolvedRun, trust: Trust) -> str | None:
    level = trust.level(resolved)
    if level == "replicated":
        return None
    rerun = "A controlled rerun that agrees, signed by a listed runner, would make it verified."
    if resolved.run.spec["status"] != "passed":
        rerun = "Only a listed runner's word that it made this run would make it verified."
        if level == "verified":
            return None
    if level == "reported":
        return f"With {_missing(resolved)} it would be reproducible. {rerun}"
    if level == "reproducible":
        return rerun
    if trust.of(resolved, "confirms"):
        return "Another agreeing rerun, by a runner of another operator, would make it replicated."
    return "Two agreeing reruns, by runners of two operators, would make it replicated."


def _missing(resolved: ResolvedRun) -> str:
    return " and ".join(_MISSING[name] for name in resolved.missing_for_reproducible)


def _runners(assessments: Sequence[Assessment]) -> str:
    names = dict.fromkeys(f"{runner.handle} ({runner.operator})" for found in assessments for runner in found.runners)
    return f"the runner{'s' * (len(names) > 1)} {listed(list(names))}"
