"""`show`: a dossier, a ranking or a citation, as text."""

from collections.abc import Iterator

from kernelindex.cli import run_words
from kernelindex.cli.blocks import Block, Bullets, Facts, Heading, Paragraph, Table, show_blocks
from kernelindex.cli.terminal import say
from kernelindex.client.citation import Citation
from kernelindex.client.search import group_order
from kernelindex.manifest.differences import stated_fields
from kernelindex.manifest.hints import field_name, shown
from kernelindex.manifest.pointers import get_at
from kernelindex.model.attestations import Attestation
from kernelindex.model.dossier import Dossier
from kernelindex.model.figures import (
    all_sizes,
    axis_words,
    clipped,
    counted,
    figure,
    gpu_name,
    short_key,
    sizes,
    speedup,
)
from kernelindex.model.index import Group, Metric, OperationGroups
from kernelindex.model.wording import LEADS, deployability
from kernelindex.policy.opaque import benchmark_in


def show_found(found: Dossier | Group | OperationGroups | Citation) -> None:
    if isinstance(found, Citation):
        for line in (found.text, "", *found.bibtex.split("\n")):
            say(line)
    elif isinstance(found, Dossier):
        show_blocks(_dossier(found))
    elif isinstance(found, Group):
        show_blocks((Heading(found.operation.title, 1), *_group(found), *_records(found), *_legend([found])))
    else:
        show_blocks(_operation(found))


def _operation(found: OperationGroups) -> Iterator[Block]:
    operation = found.operation
    yield Heading(f"{operation.title}: {counted(len(found.groups), 'group')}. Runs rank only inside one.", 1)
    about = _benchmark(found.manifest) or {"family": operation.family, "constants": axis_words(operation.constants)}
    yield Facts({"name": operation.name, **about, "digest": operation.digest})
    for group in sorted(found.groups, key=group_order):
        yield from _group(group)
    yield from _legend(list(found.groups))


def _group(group: Group) -> Iterator[Block]:
    case = (sizes(group.workload), "+".join(group.workload.dtypes), gpu_name(group.environment))
    yield Heading(f"{' · '.join(filter(None, case))}: group {short_key(group.key)}")
    metric = run_words.metric_name(group.metric)
    yield Paragraph(f"  {metric}, by {group.protocol.name} on {group.environment.name}. {LEADS.get(group.lead, '')}")
    header = ("Rank", "Implementation", "Value", "95% interval", "Speed-up", "Evidence", "Licence", "Run")
    rows = [
        (
            run_words.rank(run),
            clipped(run.implementation.label, 48) + " (baseline)" * (run.digest == group.baseline),
            figure(run.value, group.metric),
            run_words.interval(run, group.metric),
            speedup(run.speedup),
            run_words.trust(run),
            clipped(run_words.licence(run), 32),
            short_key(run.digest),
        )
        for run in group.runs
    ]
    yield Table(header, rows, right_aligned=("Value", "Speed-up"))


def _records(group: Group) -> Iterator[Block]:
    labels = {run.digest: run.implementation.label for run in group.runs}
    if group.records:
        yield Heading("Records")
        rows = [
            (one.at[:10], clipped(labels.get(one.run, ""), 48), figure(one.value, group.metric))
            for one in group.records
        ]
        yield Table(("Observed", "Implementation", "Value"), rows, right_aligned=("Value",))


def _legend(groups: list[Group]) -> Iterator[Block]:
    for line in run_words.legend([run for group in groups for run in group.runs]):
        yield from (Paragraph(""), Paragraph(line))


def _dossier(run: Dossier) -> Iterator[Block]:
    yield Heading(f"{run.implementation.label} · {run.operation.title} · {gpu_name(run.environment)}", 1)
    if warnings := list(_warnings(run)):
        yield Bullets(warnings)
    samples = f" of {run.samples:,}" if run.samples else ""
    group = f"group {short_key(run.group.key)}, {run.group.profile}"
    ranking = f"{run.rank} of {run.group.ranked_count}" if run.rank else f"none ({run_words.rank(run)})"
    yield Facts(
        {
            "value": f"{figure(run.value, run.metric)}, {run_words.metric_name(run.metric)}{samples}",
            "95% interval": run_words.interval(run, run.metric) if run.interval else None,
            "rank": f"{ranking} in {group}. {LEADS.get(run.group.lead, '')}",
            "speed-up": run.speedup and f"{speedup(run.speedup)} the group's baseline",
            "status": run.status + ("" if run.correctness_checked else ", but no correctness check is stated"),
            "evidence": f"{run.evidence}. {run.evidence_reason}",
            "to raise it": run.evidence_next_step,
            "licence": run.implementation.licence or "unknown",
            "deployable": deployability(run),
            "observed": run.observed_at[:10] + ", and not re-observed recently" * run.stale,
            "published": run.published_at and run.published_at[:10],
        }
    )
    yield from _parts(run)
    yield Heading("Replications and notes")
    yield Bullets([_attestation(one, run) for one in run.attestations] or ["No attestations yet."])
    yield Heading("Identity")
    credit = run.provenance.credit if run.provenance else None
    yield Facts(
        {
            "name": run.name,
            "digest": run.digest,
            "comparison key": run.group.key,
            "source": " · ".join(filter(None, (credit.name, credit.licence, credit.attribution)))
            if credit
            else run.source,
            "external id": run.provenance and run.provenance.external_id,
            "permalink": run.links.permalink,
        }
    )


def _warnings(run: Dossier) -> Iterator[str]:
    for correction in (one for one in run.corrections if one.in_force and one.target == run.digest):
        what = f"SUPERSEDED by {short_key(correction.replacement)}" if correction.replacement else "RETRACTED"
        yield f"{what}, says {correction.author} on {correction.created_at[:10]}: {correction.reason}"
    if run.disputed:
        yield "DISPUTED: a controlled rerun gave another figure."
    if run.caveat:
        yield f"Caveat: {run.caveat}"


def _parts(run: Dossier) -> Iterator[Block]:
    project = run.implementation.project
    yield Heading(f"Implementation: {run.implementation.name}{f', of {project.title}' if project else ''}")
    yield Facts(_spec(run, "implementation", ("projectRevision", "callable", "buildVariants")))
    yield Heading(f"Workload: {run.workload.name}")
    axes = axis_words(all_sizes(run.operation, run.workload))
    yield Facts(_benchmark(run.manifests.get("operation")))
    yield Facts({"sizes": axes, "comparator": run.workload.comparator})
    yield Facts({tensor.name: f"{tensor.dtype} {list(tensor.shape)}" for tensor in run.tensors})
    if run.measurements:
        yield Heading("Measurements")
        rows = [
            (f"{m.metric} · {m.statistic}", figure(m.value, Metric(m.metric, m.statistic, m.unit, None)))
            for m in run.measurements
        ]
        yield Facts(dict(rows))
    for role, named in (("protocol", run.protocol), ("environment", run.environment)):
        yield Heading(f"{role.title()}: {named.name}")
        yield Facts(_spec(run, role))
    if run.artifacts:
        yield Heading("Artifacts")
        yield Bullets([f"{one.role}: {one.file or f'not stored here ({one.uri})'}" for one in run.artifacts])


def _benchmark(operation: object) -> dict[str, str]:
    benchmark = benchmark_in(get_at(operation, ("spec",)))
    return dict(benchmark.facts) if benchmark else {}


def _spec(run: Dossier, role: str, only: tuple[str, ...] = ()) -> dict[str, str]:
    found = stated_fields(get_at(run.manifests, (role, "spec")) or {})
    return {
        field_name(pointer): clipped(text, 200)
        for pointer, text in found
        if (not only or pointer[0] in only) and text != "unspecified"
    }


def _attestation(said: Attestation, run: Dossier) -> str:
    about = "" if said.run == run.digest else f" of {short_key(said.run)}, with this run"
    figures = f", {figure(said.value, run.metric)}" if said.value is not None and not about else ""
    head = f"{said.created_at[:10]} {said.author} ({said.signed}): {said.type}{about}{figures}"
    return f"{head}. {shown(said.body, 300)} {said.explanation}"
