"""`attest` and `retract`: make a statement from the options, and store it as `add` would.

A statement is an attestation, or a correction. The target of a correction stays published, with the reason.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kernelindex.analysis.groups import RankingContext, ranked_groups
from kernelindex.analysis.serving.cohorts import cohorts_of
from kernelindex.commands.adding import carry_out
from kernelindex.commands.planning import access, make_plan
from kernelindex.format.digests import hex_in, short
from kernelindex.format.fields import stated
from kernelindex.format.findings import Finding, Place, RefusedError, SetupError, has_errors, shown
from kernelindex.format.kinds import ATTESTATION, CORRECTION, KINDS, REGISTRY_API_VERSION, RUN_KINDS, SERVING_RUN
from kernelindex.format.manifests import Manifest
from kernelindex.format.progress import no_progress
from kernelindex.format.published.dossier import Signature
from kernelindex.format.times import instant_of
from kernelindex.format.wording.text import listed
from kernelindex.gate.attestations import attestation_changes
from kernelindex.gate.frontiers import cohort_changes
from kernelindex.gate.moves import group_changes
from kernelindex.registry.contents import Registry
from kernelindex.registry.intake import issue_form
from kernelindex.registry.intake.submission import InputFile, Submission, read_submission
from kernelindex.registry.rules.references import UNRESOLVED, Corrections, root_of
from kernelindex.registry.signing import signatures
from kernelindex.registry.tree import FolderTree, find_root
from kernelindex.report.reviewing import StatementReport

_DRAFT = "<options>"  # The file name of a manifest that is made from options.

_ATTEST_OPTIONS = {
    "runDigest": "RUN",
    "type": "--type",
    "author": "--author",
    "body": "--body",
    "evidenceUrl": "--evidence-url",
    "observedNs": "--observed",
    "environmentSummary": "--environment",
    "rerunDigest": "--rerun",
}
_FORM_LABELS = {
    "RUN": issue_form.RUN,
    "--type": issue_form.OUTCOME,
    "--observed": issue_form.FIGURE,
    "--environment": issue_form.MACHINE,
    "--body": issue_form.DETAILS,
}
_RUN_HINT = "Paste the address of the run's page, or its digest."

_RETRACT_OPTIONS = {
    "targetDigest": "TARGET",
    "replacementDigest": "--replacement",
    "reason": "--reason",
    "author": "--author",
}


def attest(
    run: str,
    type: str,
    author: str,
    body: str,
    observed: str | None = None,
    rerun: str | None = None,
    environment: str | None = None,
    evidence_url: str | None = None,
    key: Path | None = None,
    sign: bool = False,
    root: Path | None = None,
    dry_run: bool = False,
) -> StatementReport:
    """Write an attestation about a run. Raises RefusedError.

    `key` signs it with a key file. `sign` signs it with the author's listed key in ssh-agent.
    Attesting the same thing again only adds a signature.
    """
    root = find_root(root)
    with access(root, dry_run) as warnings:
        registry = Registry(FolderTree(root))
        target = look_up(registry, run, "RUN", RUN_KINDS)
        rerun_digest = None
        if rerun is not None:
            rerun_digest = look_up(registry, rerun, "--rerun", RUN_KINDS).digest
        fields = {
            "runDigest": target.digest,
            "type": type.replace("-", "_"),
            "author": author,
            "body": body,
            "evidenceUrl": evidence_url,
            "observedNs": observed,
            "environmentSummary": environment,
            "rerunDigest": rerun_digest,
        }
        writer = StatementWriter(root, registry, target, _ATTEST_OPTIONS)
        attestation = writer.make_attestation(type, fields)
        submission = Submission([attestation], findings=list(warnings))
        if key or sign:
            submission.signatures[attestation.digest] = signature_of(attestation, key, registry)
        return writer.store(submission, dry_run)


def attest_from_issue(file: str | Path, author: str, **options: Any) -> StatementReport:
    """Write the attestation that the body of a reproduction issue states. `-` is standard input.

    `options` are those of `attest` that the form does not ask for. Raises RefusedError.
    """
    form = issue_form.read_reproduction(InputFile.read(file))
    try:
        report = attest(form.run, form.type, author, form.body, form.observed, environment=form.environment, **options)
    except RefusedError as refusal:
        raise type(refusal)(*_placed_in_form(refusal.findings, form)) from None
    return replace(report, findings=_placed_in_form(report.findings, form))


def retract(
    target: str,
    author: str,
    reason: str,
    replacement: str | None = None,
    undo: bool = False,
    root: Path | None = None,
    dry_run: bool = False,
) -> StatementReport:
    """Write a correction that retracts `target`, or supersedes it with `replacement`.

    Retracting a correction undoes it. With `undo`, every correction in force on the target is
    undone. Raises RefusedError.
    """
    root = find_root(root)
    with access(root, dry_run) as warnings:
        registry = Registry(FolderTree(root))
        named = look_up(registry, target, "TARGET", (*RUN_KINDS, ATTESTATION, CORRECTION))
        replacement_digest = None
        if replacement is not None:
            replacement_digest = look_up(registry, replacement, "--replacement", RUN_KINDS).digest
        writer = StatementWriter(root, registry, named, _RETRACT_OPTIONS)
        corrections = writer.partition.corrections
        targets = [named]
        if undo and named.kind != CORRECTION:
            targets = _corrections_to_undo(named, corrections)

        submission = Submission(findings=list(warnings))
        for manifest in targets:
            name = _correction_name(manifest, replacement_digest)
            fields = {
                "targetDigest": manifest.digest,
                "replacementDigest": replacement_digest,
                "reason": reason,
                "author": author,
            }
            stored = corrections.history(manifest.digest)
            submission.manifests.append(writer.make(CORRECTION, name, fields, stored))
        return writer.store(submission, dry_run)


def look_up(registry: Registry, text: str, option: str, kinds: tuple[str, ...]) -> Manifest:
    """Return the stored manifest that `text` names: by a digest, a digest's start, or a name.

    Raises RefusedError, placed at `option`, unless exactly one manifest of these kinds fits.
    """
    found = []
    if digits := hex_in(text):
        found = registry.starting_with(digits)
    if not found:
        name = text.encode(errors="replace").decode()
        found = registry.named(name, kinds) or registry.named(name, (SERVING_RUN,))
    fitting = {manifest.digest: manifest for manifest in found if manifest.kind in kinds}
    if len(fitting) == 1:
        (manifest,) = fitting.values()
        return manifest

    place = Place(option)
    wanted = " or ".join(KINDS[kind].noun for kind in kinds if kind != SERVING_RUN)  # "run" covers it.
    if fitting:
        names = [f"{manifest.name} ({short(digest)})" for digest, manifest in fitting.items()]
        message = f"{shown(text)} fits {listed(names, most=10)}."
        raise RefusedError(place.error("ambiguous-reference", message, "Give more of a digest."))
    if found:
        message = f"That is the {found[0].noun} {found[0].name}."
        hint = "This takes only a kernel run." if found[0].kind == SERVING_RUN else f"Give a {wanted}."
        raise RefusedError(place.error("wrong-kind", message, hint))
    if similar := registry.similar_name(text, kinds):
        hint = f"Did you mean `{similar}`?"
    else:
        hint = "Give a name, or 8 or more hex digits of a digest. `git pull` may bring it."
    message = f"The registry has no {wanted} {shown(text)}."
    raise RefusedError(place.error(UNRESOLVED, message, hint))


def signature_of(attestation: Manifest, key: Path | None, registry: Registry) -> Signature:
    """Sign with the key file if there is one, or else with ssh-agent. Raises SetupError."""
    message = signatures.signed_bytes(attestation)
    if key:
        return signatures.sign(message, key.expanduser())

    author = attestation.spec["author"]
    own_rows = [signer for signer in registry.signers.values() if signer.is_called(author)]
    active_keys = [signer.key for signer in own_rows if signer.status == "active"]
    if signature := signatures.sign_with_agent(message, active_keys):
        return signature

    if active_keys:
        problem = f"ssh-agent holds no key of {author}'s."
    else:
        problem = f"signers.yaml lists no active key for {author}."
    hint = "Load the key with `ssh-add`, or name its file with --key."
    raise SetupError(Place("--sign").error("signing-failed", problem, hint))


class StatementWriter:
    """Makes and stores statements about one stored manifest.

    `options` maps each field of `spec` to the command's option that gives it.
    """

    def __init__(self, root: Path, registry: Registry, about: Manifest, options: Mapping[str, str]) -> None:
        self._root = root
        self._registry = registry
        self._options = options
        self._draft_lines: list[str] = []
        owner = root_of(about, registry.find)
        self.partition = registry.checked_partition(owner.digest if owner else "")

    def make(self, kind: str, name: str, fields: Mapping[str, str | None], stored: Iterable[Manifest]) -> Manifest:
        """Return a statement with these fields. Raises RefusedError if they are not valid.

        If one in `stored` says the same and was not withdrawn, that one is returned.
        """
        spec = stated(fields)
        spec["author"] = spec["author"].removeprefix("@")
        created_at = instant_of(datetime.now(UTC))
        statement = self._read(kind, name, spec | {"createdAt": created_at})

        alike = [other for other in stored if _same_apart_from_time(other, statement)]
        for other in alike:
            if not self.partition.corrections.in_force_on(other.digest):
                return other
        if any(other.digest == statement.digest for other in alike):
            # It was made and withdrawn within this second. A finer time gives it a new digest.
            created_at = instant_of(datetime.now(UTC), "microseconds")
            return self._read(kind, name, spec | {"createdAt": created_at})
        return statement

    def make_attestation(self, name: str, fields: Mapping[str, str | None]) -> Manifest:
        stored = (signed.manifest for signed in self.partition.attestations)
        return self.make(ATTESTATION, name, fields, stored)

    def store(self, submission: Submission, dry_run: bool) -> StatementReport:
        """Add the statements to the registry, and report what they change."""
        now = datetime.now(UTC)
        plan = make_plan(self._registry, submission, now)
        added = carry_out(self._root, self._registry, submission, plan, dry_run, no_progress)
        findings = tuple(map(self._placed_at_option, added.findings))
        report = replace(StatementReport(**vars(added)), findings=findings)
        if has_errors(added.findings):
            return report

        after = plan.touched[-1].partition  # The shared folders come first, if a rerun adds its machine.
        context = RankingContext.unpublished(self._registry, now)
        groups_before = ranked_groups(self.partition, context)
        group_moves = group_changes(self.partition, after, groups_before, ranked_groups(after, context))
        cohort_moves = cohort_changes(cohorts_of(self.partition, context), cohorts_of(after, context))
        return replace(
            report,
            digests=tuple(manifest.digest for manifest in submission.manifests),
            groups=tuple(group for _, group in group_moves),
            attestations=tuple(attestation_changes(self.partition, after, context)),
            cohorts=tuple(cohort for _, cohort in cohort_moves),
        )

    def _read(self, kind: str, name: str, spec: Mapping[str, str]) -> Manifest:
        """Write the manifest as JSON and read it back, so options are checked as strictly as files."""
        description = f"{name} by {spec['author']}".lower()
        slug = re.sub(r"[^a-z0-9]+", "-", description)[:100].strip("-")
        document = {"apiVersion": REGISTRY_API_VERSION, "kind": kind, "metadata": {"name": slug}, "spec": spec}
        # With one field on each line, a finding's line number tells which field it is about.
        text = json.dumps(document, indent=0)
        self._draft_lines = text.splitlines()
        draft = InputFile(_DRAFT, text.encode(), self._root)
        submission = read_submission([draft], self._registry)
        if has_errors(submission.findings):
            raise RefusedError(*map(self._placed_at_option, submission.findings))
        return submission.manifests[0]

    def _placed_at_option(self, finding: Finding) -> Finding:
        """Make a finding about a field of the draft name the option that gave the field."""
        if finding.path != _DRAFT:
            return finding
        line = self._draft_lines[finding.line - 1]
        field = line.partition(":")[0].strip('"')
        option = self._options.get(field, _DRAFT)
        message = finding.message.replace(f"spec.{field}", option)
        hint = finding.hint
        # A file may give nanoseconds as a bare number, but an option always needs its unit.
        if hint.startswith("Add a unit"):
            hint = "Add its unit, as in 13.6ms. The units are ns, us, ms and s."
        return replace(finding, path=option, line=1, column=1, message=message, hint=hint)


def _same_apart_from_time(first: Manifest, second: Manifest) -> bool:
    return {**first.spec, "createdAt": None} == {**second.spec, "createdAt": None}


def _placed_in_form(findings: Sequence[Finding], form: issue_form.Reproduction) -> tuple[Finding, ...]:
    """Make each finding about an option name the form's answer instead."""
    placed = []
    for finding in findings:
        if label := _FORM_LABELS.get(finding.path):
            place = form.places[label]
            message = f"{label}: {finding.message.replace(finding.path, 'the answer')}"
            hint = _RUN_HINT if finding.code == UNRESOLVED else finding.hint
            finding = replace(finding, path=place.path, line=place.line, message=message, hint=hint)
        placed.append(finding)
    return tuple(placed)


def _correction_name(target: Manifest, replacement_digest: str | None) -> str:
    if target.kind == CORRECTION:
        return "undoing"
    if replacement_digest:
        return "supersession"
    return "retraction"


def _corrections_to_undo(target: Manifest, corrections: Corrections) -> list[Manifest]:
    if in_force := corrections.in_force_on(target.digest):
        return in_force
    message = f"No correction is in force on the {target.noun} {target.name}."
    hint = "Leave --undo out to retract it."
    raise RefusedError(Place("--undo").error("nothing-to-undo", message, hint))
