"""Attestations for a reviewer: who says what, whose key signed it, the two figures and machines, and the effect."""

from collections import Counter
from collections.abc import Iterator, Sequence

from kernelindex.format.fields import described
from kernelindex.format.findings import shown
from kernelindex.format.published.dossier import Attestation, SignedBy
from kernelindex.format.wording.cases import gpu_name
from kernelindex.format.wording.figures import NANOSECONDS, figure, signed_percent
from kernelindex.format.wording.runs import withdrawals
from kernelindex.format.wording.text import clipped, counted, day, short_key
from kernelindex.gate.result import AttestationChange
from kernelindex.gate.sentences import signer_name, state_change, state_name
from kernelindex.report.blocks import Block, Bullets, Heading, Paragraph, Table, height
from kernelindex.report.runs import claim

_MAX_ROWS = 8


def attestation_blocks(changes: Sequence[AttestationChange], lines: int) -> list[Block]:
    """Describe each attestation if all fit in `lines`. Otherwise list the most important ones."""
    if not changes:
        return []
    heading = Heading(counted(len(changes), "attestation"))
    blocks: list[Block] = [heading]
    for change in changes[:lines]:
        blocks.extend(in_full(change, brief=True))
    if height(blocks) <= lines:
        return blocks
    ordered = sorted(changes, key=_importance)
    max_rows = min(_MAX_ROWS, max(2, lines - 7))
    return [heading, Paragraph(_summary(changes)), overview(ordered[:max_rows])]


def _importance(change: AttestationChange) -> tuple[bool, bool, bool]:
    """Sort disputes first, then attestations that change a run's state, and those with no effect last."""
    effect = change.attestation.effect
    state_unchanged = change.before in (None, change.after)
    return effect != "disputes", state_unchanged, effect == "none"


def _summary(changes: Sequence[AttestationChange]) -> str:
    signed = sum(change.attestation.signed == "listed" for change in changes)
    effects = Counter(change.attestation.effect for change in changes)
    verifying = effects["vouches"] + effects["confirms"]
    return (
        f"{signed:,} signed with their author's listed key; {verifying:,} verify a run, "
        f"and {effects['disputes']:,} dispute one. `kernelindex review --base REF` shows each in full."
    )


def in_full(change: AttestationChange, brief: bool = False) -> Iterator[Block]:
    """Describe one attestation. With `brief`, shorten its body and its lists."""
    attestation = change.attestation
    run = f"{change.run.name} ({short_key(attestation.run)})"
    statement = f"{attestation.author} {claim(attestation)} {run}"
    yield Heading(f"{statement}: attestation {short_key(attestation.digest)}", 3)

    body_width = 300 if brief else 20_000
    max_signatures = 2 if brief else len(attestation.signatures)
    max_differences = 3 if brief else len(attestation.environment_differences)
    items = [f"Says, on {day(attestation.created_at)}: {shown(attestation.body, body_width)}"]
    if attestation.evidence_url:
        items.append(f"Evidence: {attestation.evidence_url}")
    items.extend(_signatures(attestation, max_signatures))
    items.extend(_figures(change))
    items.extend(_machines(change, max_differences))
    if retractions := withdrawals(attestation):
        latest = retractions[-1]
        items.append(f"Retracted by {latest.author}: {shown(latest.reason, 200)}")
    items.append(f"{attestation.explanation} {_outcome(change)}")
    yield Bullets(items)


def _signatures(attestation: Attestation, most: int) -> Iterator[str]:
    if attestation.signed == "invalid":
        yield "A signature on it does NOT hold."
    elif not attestation.signatures:
        yield "Not signed, so the author's name is only a claim."
    for signature in attestation.signatures[:most]:
        yield f"The signature holds: {_key_and_owner(signature)}."
    hidden = len(attestation.signatures) - most
    if hidden > 0:
        yield f"It has {counted(hidden, 'more signature')}."


def _key_and_owner(signature: SignedBy) -> str:
    key = f"{signature.key_type} key {signature.fingerprint}"
    if signature.signed == "unlisted":
        return f"{key}, which signers.yaml does not list, so the author's name is only a claim"
    if signature.signed == "other_author":
        return f"{key}, of {signer_name(signature)}, who is NOT the author"
    return f"{key}, of {signer_name(signature)}"


def _figures(change: AttestationChange) -> Iterator[str]:
    attestation = change.attestation
    run_figure = figure(change.run_value, change.metric)
    source = f" (the run {short_key(attestation.rerun)})" if attestation.rerun else ""
    if attestation.value is not None:
        their_figure = figure(attestation.value, change.metric)
        side = "within" if attestation.agrees else "outside"
        verdict = f"{signed_percent(attestation.difference)}, {side} the tolerance"
        yield f"Their figure{source} is {their_figure} against the run's {run_figure}: {verdict}."
    elif attestation.observed_ns:
        their_figure = figure(attestation.observed_ns, NANOSECONDS)
        yield f"Their figure, {their_figure}, does not compare with the run's ({run_figure})."
    elif attestation.rerun:
        yield f"Their figure{source} does not compare with the run's ({run_figure})."


def _machines(change: AttestationChange, most: int) -> Iterator[str]:
    attestation = change.attestation
    run_gpu = gpu_name(change.environment)
    has_comparable_rerun = attestation.rerun and attestation.value is not None
    if attestation.environment_differences:
        yield f"Their environment differs: {described(attestation.environment_differences, most)}."
    elif has_comparable_rerun and "OTHER_OPERATION" not in attestation.reasons:
        yield f"Their environment is the run's own, on {run_gpu}."
    if attestation.environment_summary:
        summary = shown(attestation.environment_summary, 220)
        yield f"Their machine, in their words: {summary}. The run's is {run_gpu}."


def _outcome(change: AttestationChange) -> str:
    if transition := _transition(change):
        return f"With this change, the run goes: {transition}."
    verb = "stays" if change.before else "is"
    return f"The run {verb} {state_name(change.after)}."


def _transition(change: AttestationChange) -> str:
    """Say how the run's state changes. Return an empty string if it does not, or if the run is new."""
    return state_change(change.before, change.after) if change.before else ""


def overview(changes: Sequence[AttestationChange]) -> Table:
    header = ("Author", "Type", "Run", "Signature", "Theirs", "The run's", "Difference", "Effect", "Evidence")
    return Table(header, list(map(_overview_row, changes)), right_aligned=header[4:7])


def _overview_row(change: AttestationChange) -> tuple[str, ...]:
    attestation = change.attestation
    return (
        clipped(attestation.author, 20),
        attestation.type,
        f"{clipped(change.run.name, 28)} ({short_key(attestation.run)})",
        attestation.signed,
        figure(attestation.value, change.metric),
        figure(change.run_value, change.metric),
        signed_percent(attestation.difference),
        "retracted" if attestation.retracted else attestation.effect,
        _transition(change) or state_name(change.after),
    )
