"""The rules that make a valid change one for a maintainer to review."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from kernelindex.format.digests import short
from kernelindex.format.fields import described, differences
from kernelindex.format.findings import shown
from kernelindex.format.kinds import CORRECTION, RUN
from kernelindex.format.manifests import Manifest
from kernelindex.format.published.index import Source
from kernelindex.format.serialise import json_fields
from kernelindex.format.settings import Settings
from kernelindex.format.wording.runs import LEAD_LABELS
from kernelindex.format.wording.text import counted, listed, short_key
from kernelindex.gate.result import (
    AttestationChange,
    Concern,
    GroupChange,
    OperationChange,
    PublishedChange,
    RankedRun,
    RunState,
    StoredFile,
)
from kernelindex.gate.sentences import group_name, leader_sentence, published_sentences, standing_sentence, state_change
from kernelindex.registry import layout
from kernelindex.registry.contents import Registry
from kernelindex.registry.git.objects import FileChange
from kernelindex.registry.loading import LoadedFiles


def of_outside_files(paths: Sequence[str]) -> Iterator[Concern]:
    if not paths:
        return
    places = set()
    for path in paths:
        top_level, slash, _ = path.partition("/")
        places.add(top_level + slash)
    message = f"Changes {counted(len(paths), 'file')} outside the registry, in {listed(sorted(places))}."
    yield Concern("outside-registry", paths[0], message)


def of_own_file(change: FileChange, base: Registry, head: Registry) -> Iterator[Concern]:
    """Yield the concerns about a changed file that is neither a manifest nor a signature."""
    path = change.path
    if path == layout.SETTINGS and change.before and change.after:
        yield from _of_settings(base.settings, head.settings)
    elif change.after is None:
        reason = base.settings.removed.get(layout.artifact_digest_of(path) or "")
        if reason:
            yield Concern("deletion", path, f"Deletes {path}, taken down for {shown(reason)}.")
        else:
            yield Concern("deletion", path, f"Deletes {path}.")
    elif path == layout.SIGNERS and dict(base.signers) != dict(head.signers):
        return  # Each changed row has a concern or an error of its own.
    elif not layout.is_record(path):
        action = "Changes" if change.before else "Adds"
        yield Concern("settings", path, f"{action} {path}.")
    elif change.before:
        yield Concern("edit", path, f"Edits {path}.")
    elif layout.source_slug_of(path) in base.sources:
        yield Concern("edit", path, f"Adds a second {path}.")


def of_manifest_file(
    change: FileChange, before: LoadedFiles, after: LoadedFiles, removed: Mapping[str, str]
) -> Iterator[Concern]:
    """Yield the concerns about a changed manifest file or signature file."""
    path = change.path
    manifest = after.by_path.get(path)
    if change.after is None:
        yield Concern("deletion", path, _deletion_message(path, before.by_path.get(path), after, removed))
        yield from _of_deleted_copy(path, before, after)
    elif layout.signature_slot_of(path):
        if change.before:
            yield Concern("edit", path, f"Replaces the signature {path}.")
    elif manifest and manifest.digest in before.manifests:
        published = before.by_path.get(path, before.manifests[manifest.digest])
        what = f"the {manifest.noun} {published.name}"
        changed = differences(manifest.document["metadata"], published.document["metadata"])
        if changed:
            how = "Edits the metadata of" if change.before else "Adds a copy, with other metadata, of"
            yield Concern("metadata", path, f"{how} {what}: {described(changed)}.")
        elif change.before:
            yield Concern("edit", path, f"Rewrites the file of {what}, which says the same.")
    elif change.before:
        yield Concern("edit", path, f"Replaces {path}.")


def are_only_corrections(new: Sequence[Manifest]) -> bool:
    return bool(new) and all(manifest.kind == CORRECTION for manifest in new)


def of_caveats(files_by_caveat: Mapping[str, Sequence[StoredFile]], noun: str) -> Iterator[Concern]:
    """Yield one concern for all the new runs that carry a caveat. `noun` is `run` or `serving run`."""
    for caveat, files in files_by_caveat.items():
        subject = f"The new {noun} {files[0].name} has"
        if len(files) > 1:
            subject = f"{len(files):,} new {noun}s have"
        yield Concern("caveat", files[0].path, f"{subject} a caveat: {caveat}")


def of_attestation(change: AttestationChange, sender: str | None) -> Iterator[Concern]:
    """Yield a concern for a new attestation that its author neither sent nor signed with a listed key."""
    attestation = change.attestation
    if not change.is_new or attestation.signed == "listed":
        return
    author = attestation.author
    sender_handle = (sender or "").lower().removeprefix("@")
    if author.lower() == sender_handle:
        return
    message = f"The attestation {short_key(attestation.digest)} is {author}'s, but no listed key of theirs signed it"
    if sender:
        message += f", and {sender} sent it."
    else:
        message += ". That is fine only if they send it themselves."
    yield Concern("attestation-author", change.path, message)


def of_outcomes(
    changes: Sequence[OperationChange], manifests: Mapping[str, Manifest], new: Sequence[Manifest]
) -> Iterator[Concern]:
    """Yield the concerns about one partition's new corrections, and about how its groups and runs move."""
    only_corrections = are_only_corrections(new)
    for manifest in new:
        for concern in _of_correction(manifest, manifests):
            yield _with_new_leader(concern, manifest, changes) if only_corrections else concern
    if only_corrections:
        return  # A withdrawn run is expected to move ranks and records. The report's tables show how.
    for change in changes:
        operation = manifests[change.operation.digest]
        for group in change.groups:
            new_runs = (manifests[run.digest] for run in group.runs if run.is_new)
            cause = next(new_runs, operation)
            yield from _of_group(group, operation, cause.origin.path)
            yield from _of_evidence(group, manifests)


def of_run_caveats(changes: Sequence[OperationChange], added: Sequence[StoredFile]) -> Iterator[Concern]:
    """Give one concern for each caveat that new runs carry."""
    new_runs = {file.digest: file for file in added if file.kind == RUN}
    files_by_caveat = defaultdict(list)
    for group in _groups(changes):
        for run in group.runs:
            if run.caveat and run.digest in new_runs:
                files_by_caveat[run.caveat].append(new_runs[run.digest])
    return of_caveats(files_by_caveat, "run")


def of_credit(path: str, before: Source | None, after: Source | None, runs: int) -> Concern:
    """Return the concern for a source's file that changes the credit of published runs."""
    changed = differences(json_fields(after) if after else {}, json_fields(before) if before else {})
    return Concern("credit", path, f"Changes the credit of {counted(runs, 'published run')}: {described(changed, 4)}.")


def of_unexplained_changes(changes: Sequence[PublishedChange]) -> Iterator[Concern]:
    """Yield a concern for each field that changes, in a partition where no other rule has raised one."""
    # A change of credit has one concern for the whole registry.
    notable = [change for change in changes if not change.routine and not change.field.startswith("credit")]
    for sentence, first in published_sentences(notable):
        yield Concern("published-change", first.path, sentence)


def _with_new_leader(concern: Concern, correction: Manifest, changes: Sequence[OperationChange]) -> Concern:
    """Add to a correction's concern who leads its target's group, if that changes."""
    target = correction.spec["targetDigest"]
    for group in _groups(changes):
        if group.leader_changed and any(run.digest == target for run in group.runs):
            return replace(concern, message=f"{concern.message} At {group_name(group)}, {leader_sentence(group)}")
    return concern


def _of_evidence(group: GroupChange, manifests: Mapping[str, Manifest]) -> Iterator[Concern]:
    for run in group.runs:
        if run.evidence_before is None:
            continue
        before = RunState(run.evidence_before, bool(run.disputed_before), stale=False)
        if moved := state_change(before, RunState(run.evidence, run.disputed, stale=False)):
            path = manifests[run.digest].origin.path
            yield Concern("evidence", path, f"Moves the evidence of the published run {run.name}: {moved}.")


def _groups(changes: Sequence[OperationChange]) -> Iterator[GroupChange]:
    for change in changes:
        yield from change.groups


def _of_correction(manifest: Manifest, manifests: Mapping[str, Manifest]) -> Iterator[Concern]:
    """Yield a concern if the manifest is a correction. `manifests` are those of its partition."""
    if manifest.kind != CORRECTION:
        return
    spec = manifest.spec
    target = manifests.get(spec["targetDigest"])
    if target is None:
        return
    what = f"the {target.noun} {target.name}"
    replacement = manifests.get(spec.get("replacementDigest", ""))
    if replacement:
        action = f"Supersedes {what} with {replacement.name}"
    elif target.kind == CORRECTION:
        action = f"Undoes {what}"
    else:
        action = f"Retracts {what}"
    message = f"{action}; {spec['author']} says {shown(spec['reason'])}."
    yield Concern("correction", manifest.origin.path, message)


def _of_group(group: GroupChange, operation: Manifest, path: str) -> Iterator[Concern]:
    """Yield the concerns about how a published group changes. A new group has none."""
    before, after = group.before, group.after
    if before is None or after is None:  # One that leaves the index was taken down, which has its own concern.
        return
    where = f"{operation.title} ({group_name(group)})"
    if group.leader_changed and not group.follows_itself:
        yield Concern("leader", path, f"{where}: {leader_sentence(group)}")
    elif before.lead not in ("unopposed", after.lead):
        moved = f"{LEAD_LABELS[before.lead]} → {LEAD_LABELS[after.lead]}"
        yield Concern("lead", path, f"{where}: {moved}. {standing_sentence(after, group.metric)}")
    if before.profile != after.profile:
        message = f"{where} goes from {before.profile} to {after.profile}, which decides whether close runs tie."
        yield Concern("profile", path, message)
    if group.follows_itself:
        return
    if (before.baseline and before.baseline.digest) != (after.baseline and after.baseline.digest):
        message = (
            f"{where}: its baseline was {_baseline_name(before.baseline)}, and is {_baseline_name(after.baseline)}."
        )
        yield Concern("baseline", path, message)
    if group.records_rewritten and any(run.is_new for run in group.runs):
        yield Concern("past-records", path, f"{where}: its past records change. Check each new run's observedAt.")


def _baseline_name(run: RankedRun | None) -> str:
    return f"{run.label} ({short(run.digest)})" if run else "none"


def _of_settings(base: Settings, head: Settings) -> Iterator[Concern]:
    path = layout.SETTINGS
    taken_down = [digest for digest in head.removed if digest not in base.removed]
    for digest in taken_down:
        message = f"Takes down {short(digest)} for {shown(head.removed[digest])}."
        yield Concern("takedown", path, message)
    changed = differences(_settings_fields(head, base.removed), _settings_fields(base, base.removed))
    if changed:
        yield Concern("settings", path, f"Changes the settings: {described(changed)}.")
    elif not taken_down:
        yield Concern("settings", path, f"Rewrites {path}, which says the same.")


def _settings_fields(settings: Settings, old_takedowns: Container[str]) -> dict[str, Any]:
    """Return the settings as plain fields, without new takedowns, which have their own concerns."""
    removed = {}
    for digest, reason in settings.removed.items():
        if digest in old_takedowns:
            removed[short(digest)] = reason
    gpus = [json_fields(gpu) for gpu in settings.gpus]
    return json_fields(settings) | {"policy": json_fields(settings.policy), "removed": removed, "gpus": gpus}


def _of_deleted_copy(path: str, before: LoadedFiles, after: LoadedFiles) -> Iterator[Concern]:
    """Yield a concern if the deleted file supplied the metadata, and the copy that is left says otherwise."""
    deleted = before.by_path.get(path)
    if deleted is None or deleted is not before.manifests[deleted.digest]:
        return
    kept = after.manifests.get(deleted.digest)
    if kept and (changed := differences(kept.document["metadata"], deleted.document["metadata"])):
        message = f"The {kept.noun} {deleted.name} then has the metadata of {kept.origin.path}: {described(changed)}."
        yield Concern("metadata", path, message)


def _deletion_message(path: str, manifest: Manifest | None, after: LoadedFiles, removed: Mapping[str, str]) -> str:
    if manifest:
        what = f"the {manifest.noun} {manifest.name}"
        if kept := after.manifests.get(manifest.digest):
            return f"Deletes a file of {what}, which is now in {kept.origin.path}."
        if manifest.digest in removed:
            return f"Deletes {what}, taken down for {shown(removed[manifest.digest])}."
    return f"Deletes {path}."
