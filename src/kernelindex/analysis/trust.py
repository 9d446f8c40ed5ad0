"""How attestations and reruns change a run's evidence.

Only a controlled rerun has an effect, and only if a listed runner signed it in its own name.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import get_args

from kernelindex.analysis.eligibility import reasons_unranked
from kernelindex.analysis.ranking import is_within
from kernelindex.format.manifests import Manifest
from kernelindex.format.names import squashed
from kernelindex.format.published.dossier import Effect, Signature, Signed, Signer, Signers
from kernelindex.format.published.index import Evidence
from kernelindex.format.times import epoch_seconds
from kernelindex.format.units import NANOSECONDS_IN
from kernelindex.registry.rules.partition import AnyRun, Partition, ResolvedRun, SignedAttestation
from kernelindex.registry.rules.references import creation_order

CONTROLLED_RERUN = "controlled_rerun"

# Why an attestation has no effect, by the code that is published.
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

_BEST_FIRST: tuple[Signed, ...] = get_args(Signed)
# Why an attestation that no listed runner signed has no effect, by the way that it is signed.
_REASON_OF: dict[Signed, str] = {
    "listed": "NOT_A_RUNNER",
    "revoked": "KEY_REVOKED",
    "other_author": "KEY_OF_ANOTHER",
    "unlisted": "KEY_NOT_LISTED",
    "unsigned": "UNSIGNED",
    "invalid": "BAD_SIGNATURE",
}


@dataclass(frozen=True)
class KeyUse:
    """One signature on an attestation, and what signers.yaml says about its key."""

    signature: Signature
    signer: Signer | None
    signed: Signed


@dataclass(frozen=True)
class Assessment:
    """One attestation, with who signed it and what it does to its run."""

    attestation: Manifest
    run: AnyRun
    rerun: ResolvedRun | None
    keys: tuple[KeyUse, ...]
    """The keys that signed it, with the author's listed keys first."""
    signed: Signed
    runners: tuple[Signer, ...]
    value: float | None
    agrees: bool | None
    retracted: bool
    reasons: tuple[str, ...]
    """The codes that say why it has no effect. Empty if it has one."""

    @property
    def effect(self) -> Effect:
        if self.reasons:
            return "none"
        if self.rerun is None:
            return "vouches"
        return "confirms" if self.agrees else "disputes"


class Trust:
    """The evidence of one partition's runs."""

    def __init__(self, partition: Partition, signers: Signers, tolerance: float) -> None:
        self.tolerance = tolerance
        runs = {resolved.run.digest: resolved for resolved in partition.all_runs}
        self.assessments: list[Assessment] = []
        for attested in partition.attestations:
            if attested.manifest.spec["runDigest"] in runs:
                self.assessments.append(_assess(attested, runs, partition, signers, tolerance))
        self.assessments.sort(key=lambda assessment: creation_order(assessment.attestation))

        self._about: dict[str, list[Assessment]] = defaultdict(list)
        for assessment in self.assessments:
            run, rerun = assessment.run, assessment.rerun
            self._about[run.run.digest].append(assessment)
            if rerun and rerun.run.digest != run.run.digest:
                self._about[rerun.run.digest].append(assessment)

    def about(self, resolved: AnyRun) -> Sequence[Assessment]:
        """Return the assessments that attest the run or name it as their rerun, oldest first."""
        return self._about.get(resolved.run.digest, ())

    def of(self, resolved: AnyRun, effect: Effect) -> list[Assessment]:
        """Return the assessments that attest the run and have this effect."""
        return [one for one in self.about(resolved) if one.run is resolved and one.effect == effect]

    def made_by_runner(self, resolved: ResolvedRun) -> list[Assessment]:
        """Return the assessments that show that a runner made this run.

        A controlled rerun is a runner's own run, whether or not it agrees with the original.
        """
        assessments = self.of(resolved, "vouches")
        for assessment in self.about(resolved):
            if assessment.rerun is resolved and assessment.effect != "none":
                assessments.append(assessment)
        return assessments

    def level(self, resolved: AnyRun) -> Evidence:
        if not isinstance(resolved, ResolvedRun):
            return "reported"  # A serving run cites no samples, and no controlled rerun can verify it.
        confirming = self.of(resolved, "confirms")
        if any(_independent(first, second) for first, second in combinations(confirming, 2)):
            return "replicated"
        if confirming or self.made_by_runner(resolved):
            return "verified"
        return "reported" if resolved.missing_for_reproducible else "reproducible"

    def is_disputed(self, resolved: AnyRun) -> bool:
        return bool(self.of(resolved, "disputes"))

    def last_observed(self, resolved: AnyRun) -> str:
        """Return the latest `observedAt` of the run and of the controlled reruns that agree with it."""
        times: list[str] = [resolved.run.spec["observedAt"]]
        for assessment in self.of(resolved, "confirms"):
            if assessment.rerun:
                times.append(assessment.rerun.run.spec["observedAt"])
        return max(times, key=epoch_seconds)


def effect_of(found: Assessment) -> str:
    """Explain an attestation's effect. This is also the message of the warning `no-effect`."""
    if found.effect == "vouches":
        return "The runner vouches that it made this run, which verifies it."
    if found.effect == "confirms":
        return "The rerun agrees, which verifies both runs."
    if found.effect == "disputes":
        return "The rerun does not agree: it is verified itself, and the run is disputed."
    return f"No effect: {'; '.join(REASONS[reason] for reason in found.reasons)}."


def _assess(
    attested: SignedAttestation, runs: dict[str, AnyRun], partition: Partition, signers: Signers, tolerance: float
) -> Assessment:
    spec = attested.manifest.spec
    run = runs[spec["runDigest"]]
    named_rerun = runs.get(spec.get("rerunDigest", ""))
    rerun = named_rerun if isinstance(named_rerun, ResolvedRun) else None
    keys = [_key_use(signature, signers, spec["author"]) for signature in attested.signatures]
    keys.sort(key=lambda use: (_BEST_FIRST.index(use.signed), use.signature.key.fingerprint))
    signed = _how_signed(attested, keys)
    listed_signers = [use.signer for use in keys if use.signed == "listed" and use.signer]
    runners = tuple(signer for signer in listed_signers if signer.role == "runner") if signed == "listed" else ()
    value = None
    agrees = None
    if isinstance(run, ResolvedRun):
        value = _attested_value(run, rerun, spec.get("observedNs"))
    if value is not None and run.primary:
        agrees = figures_agree(value, run.primary.value, tolerance)
    retracted = bool(partition.corrections.reasons(attested.manifest.digest))

    reasons = []
    if retracted:
        reasons.append("RETRACTED")
    if spec["type"] != CONTROLLED_RERUN:
        reasons.append("COMMUNITY")
    else:
        if not runners:
            reasons.append(_REASON_OF[signed])
        if "rerunDigest" in spec and isinstance(run, ResolvedRun):
            reasons += _reasons_no_rerun(run, rerun, partition)
        elif agrees is False:
            # It vouches for the run but gives another figure, so its author meant to name a rerun.
            reasons.append("FIGURE_DISAGREES")

    return Assessment(
        attestation=attested.manifest,
        run=run,
        rerun=rerun,
        keys=tuple(keys),
        signed=signed,
        runners=runners,
        value=value,
        agrees=agrees,
        retracted=retracted,
        reasons=tuple(reasons),
    )


def _key_use(signature: Signature, signers: Signers, author: str) -> KeyUse:
    signer = signers.get(signature.key.fingerprint)
    if signer is None:
        return KeyUse(signature, None, "unlisted")
    if not signer.is_called(author):
        return KeyUse(signature, signer, "other_author")
    if signer.status == "revoked":
        return KeyUse(signature, signer, "revoked")
    return KeyUse(signature, signer, "listed")


def _how_signed(attested: SignedAttestation, keys_best_first: Sequence[KeyUse]) -> Signed:
    if attested.has_bad_signature:
        return "invalid"
    if not keys_best_first:
        return "unsigned"
    return keys_best_first[0].signed


def _attested_value(run: ResolvedRun, rerun: ResolvedRun | None, observed_ns: int | None) -> float | None:
    """Return the attester's figure in the run's unit, or None if there is no comparable one."""
    if run.primary is None:
        return None
    if rerun and rerun.primary and rerun.primary.metric == run.primary.metric:
        return rerun.primary.value
    scale = NANOSECONDS_IN.get(run.primary.metric.unit)
    if observed_ns is None or scale is None:
        return None
    return observed_ns if scale == 1 else observed_ns / scale


def _reasons_no_rerun(run: ResolvedRun, rerun: ResolvedRun | None, partition: Partition) -> Iterator[str]:
    """Yield the codes that say why `rerun` does not count as a rerun of `run`.

    `rerun` is None if it is not among this partition's runs.
    """
    if rerun is None:
        yield "OTHER_OPERATION"
        return
    if rerun.run.digest == run.run.digest:
        yield "RERUN_IS_THE_RUN"
    if run.run.spec["status"] != "passed":
        yield "RUN_NOT_PASSED"
    if reasons_unranked(rerun, partition):
        yield "RERUN_NOT_RANKED"
    if rerun.implementation.digest != run.implementation.digest:
        yield "OTHER_IMPLEMENTATION"
    if rerun.workload.digest != run.workload.digest:
        yield "OTHER_WORKLOAD"
    if rerun.protocol.digest != run.protocol.digest:
        yield "OTHER_PROTOCOL"
    if run.primary and rerun.primary and run.primary.metric != rerun.primary.metric:
        yield "OTHER_METRIC"
    if not same_gpu(run.environment, rerun.environment):
        yield "OTHER_GPU"


def figures_agree(value: float, original: float, tolerance: float) -> bool:
    return is_within(value, original, tolerance)


def same_gpu(environment: Manifest, other: Manifest) -> bool:
    first = environment.spec["hardware"]
    second = other.spec["hardware"]
    if first["vendor"] != second["vendor"] or first["product"] != second["product"]:
        return False
    # These fields count only if both environments state them.
    for field in ("formFactor", "architecture"):
        stated = {first.get(field), second.get(field)} - {None, "unknown"}
        if len(stated) > 1:
            return False
    return True


def relative_difference(value: float, original: float) -> float | None:
    """Return the difference as a fraction of `original`, or None if it cannot be computed."""
    share = (value - original) / original if original > 0 else math.inf
    return share if math.isfinite(share) else None


def _independent(first: Assessment, second: Assessment) -> bool:
    """Say whether these are two different reruns, by two runners with no operator in common."""
    if first.rerun is second.rerun:
        return False
    if first.runners[0].is_called(second.runners[0].handle):
        return False
    # `Acme Lab` and `acme-lab` are one operator.
    first_operators = {squashed(runner.operator or "") for runner in first.runners}
    second_operators = {squashed(runner.operator or "") for runner in second.runners}
    return first_operators.isdisjoint(second_operators)
