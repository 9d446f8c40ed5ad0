"""Draws the pages of serving results: an overview, and one for each model, cohort and run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kernelindex.analysis.serving.answer import cohort_order, models_named
from kernelindex.format.published.index import Header
from kernelindex.format.published.paths import model_path, serving_dossier_path
from kernelindex.format.published.serving import (
    Cohort,
    ModelCohorts,
    ModelEntry,
    ServingCounts,
    ServingDossier,
    ServingIndex,
)
from kernelindex.format.wording import serving
from kernelindex.format.wording.figures import serving_size
from kernelindex.format.wording.runs import withdrawals
from kernelindex.format.wording.serving import notice_for
from kernelindex.format.wording.text import clipped, counted, dotted, listed
from kernelindex.report.runs import dissent_first
from kernelindex.report.serving import cohort_rows, serving_facts, workload_rows
from kernelindex.site.addresses import SERVING_PAGE, SERVING_ROOT, cohort_page, gpu_anchor, model_page, serving_run_page
from kernelindex.site.paging import MAX_BYTES, Piece, spread, thinned
from kernelindex.site.published import PublishedIndex
from kernelindex.site.rendering import index_entry, json_listing, macro, numbered_pages, render
from kernelindex.site.serving.charts import frontier_charts
from kernelindex.site.serving.words import NAME_WIDTH, facts, name_of, rules_of, run_words, value_of

_MAX_RIVALS = 6

_MAX_GPUS = 12

MAX_LINKS = 100


@dataclass(frozen=True)
class _Room:
    """How much of each part a page may show."""

    rows: int
    characters: int
    manifests: bool


# These are tried in order, until the page is small enough.
_ROOMS = (_Room(400, 2000, True), _Room(64, 500, False), _Room(12, 200, False))


@dataclass(frozen=True)
class ServingLink:
    """Leads from a GPU's or a model's page to serving results. It shows no figure."""

    text: str
    path: str
    """From the top of the site."""
    detail: str


def model_pages(site: Header, index: PublishedIndex, entry: ModelEntry) -> Iterator[tuple[str, bytes]]:
    """Yield the path and content of a model's page, and of its cohorts' and runs'. Only its own files are read."""
    model = index.read(ModelCohorts, entry.file)
    yield from _cohort_lists(model, site)
    for cohort in model.cohorts:
        yield from _cohort_pages(cohort, site)
        for run in cohort.runs:
            dossier = index.read(ServingDossier, serving_dossier_path(run.digest))
            yield run_page_of(dossier, cohort, site)


def _cohort_lists(found: ModelCohorts, site: Header) -> Iterator[tuple[str, bytes]]:
    """Yield the list of a model's cohorts, by GPU family, and any pages that continue it."""
    rows = []
    families: dict[str, str] = {}
    for cohort in sorted(found.cohorts, key=cohort_order):
        family = cohort.topology.family or cohort.topology.accelerator
        anchor = gpu_anchor(family)
        rows.append(_cohort_row(cohort, "" if anchor in families else anchor, family))
        families.setdefault(anchor, family)
    model = found.model
    pages = spread(model_page(model.digest), {"rows": rows})
    index = [index_entry(clipped(name, 40), anchor, pages) for anchor, name in families.items()]
    runs = [run for cohort in found.cohorts for run in cohort.runs]
    about = dotted(model.repository, model.revision, model.tokenizer and f"tokenizer {model.tokenizer}", model.licence)
    return numbered_pages(
        "serving/model.html",
        site,
        SERVING_ROOT,
        pages,
        model=model,
        about=about,
        cohort_count=len(rows),
        run_count=len(runs),
        index=thinned(index) if len(index) > 1 else (),
        notice=notice_for(runs),
        json=model_path(model.digest),
    )


def _cohort_row(cohort: Cohort, anchor: str, family: str) -> Piece:
    first = cohort.runs[0]
    leader = run_words(first, cohort) if first.on_frontier else None
    terms = dotted(serving.accelerators(cohort.topology), cohort.topology.interconnect, *rules_of(cohort))
    html = macro("serving/parts.html", "cohort_row")(cohort, SERVING_ROOT + cohort_page(cohort.key), terms, leader)
    return Piece(html, anchor, family)


def _cohort_pages(cohort: Cohort, site: Header) -> Iterator[tuple[str, bytes]]:
    runs = [run_words(run, cohort) for run in cohort.runs]
    sections = {
        "charts": [Piece(chart) for chart in frontier_charts(cohort)],
        "rows": [Piece(macro("serving/parts.html", "run_row")(run)) for run in runs],
    }
    compared = [clipped(serving.figure_name(one.name, one.statistic), NAME_WIDTH) for one in cohort.metrics]
    shared = [*cohort_rows(cohort), *workload_rows(cohort.workload), ("key", cohort.key)]
    return numbered_pages(
        "serving/cohort.html",
        site,
        SERVING_ROOT,
        spread(cohort_page(cohort.key), sections, {"charts": 100}),
        cohort=cohort,
        accelerators=serving.accelerators(cohort.topology),
        rules=rules_of(cohort),
        columns=list(runs[0].figures),
        compared=listed(compared, most=16),
        shared=facts(shared),
        model_page=model_page(cohort.model.digest),
        notice=notice_for(cohort.runs),
        json=model_path(cohort.model.digest),
    )


def run_page_of(run: ServingDossier, cohort: Cohort, site: Header) -> tuple[str, bytes]:
    """Return the path and content of a run's page. One that would be too large is abridged."""
    path = serving_run_page(run.digest)
    rivals = [rival for rival in cohort.runs[:_MAX_RIVALS] if not rival.reasons]
    if all(rival.digest != run.digest for rival in rivals):
        rivals = [*rivals[: _MAX_RIVALS - 1], run]
    sections = serving_facts(run)
    sections["Measurements"] = [(name_of(one), value_of(one)) for one in run.measurements]  # These are cut shorter.
    for room in _ROOMS:
        page = render(
            "serving/run.html",
            site,
            SERVING_ROOT,
            path=path,
            run=run,
            words=run_words(run, cohort),
            cohort=cohort,
            accelerators=serving.accelerators(cohort.topology),
            rules=rules_of(cohort),
            rivals=[run_words(rival, cohort) for rival in rivals],
            withdrawals=withdrawals(run),
            sections={name: facts(rows, room.characters) for name, rows in sections.items()},
            attestations=dissent_first(run.attestations),
            manifests=json_listing(run.manifests) if room.manifests else None,
            room=room,
            cohort_page=cohort_page(cohort.key),
            model_page=model_page(cohort.model.digest),
            run_page=serving_run_page,
            notice=notice_for([run, *rivals]),
            json=run.links.json,
        )
        if len(page) <= MAX_BYTES:
            break
    return path, page


def overview_pages(serving: ServingIndex, site: Header) -> Iterator[tuple[str, bytes]]:
    """Yield the path and content of the overview, and of any pages that continue it."""
    runs_by_gpu: dict[str, Counter[str]] = defaultdict(Counter)
    for cohort in serving.cohorts:
        if cohort.topology.family:
            runs_by_gpu[cohort.model.digest][cohort.topology.family] += len(cohort.runs)
    rows = []
    for model in sorted(serving.models, key=lambda model: (model.title.casefold(), model.digest)):
        families = sorted(family for family, _ in runs_by_gpu[model.digest].most_common(_MAX_GPUS))
        anchors = {family: gpu_anchor(family) for family in families}
        rows.append(Piece(macro("serving/parts.html", "model_row")(model, model_page(model.digest), anchors)))
    runs = [run for cohort in serving.cohorts for run in cohort.runs]
    size = serving_size(ServingCounts(len(serving.models), len(serving.cohorts), len(runs)))
    pages = spread(SERVING_PAGE, {"rows": rows})
    return numbered_pages(
        "serving/overview.html", site, "", pages, size=size, notice=notice_for(runs), json="serving.json"
    )


def gpu_families(serving: ServingIndex) -> list[str]:
    return sorted({cohort.topology.family for cohort in serving.cohorts if cohort.topology.family})


def links_for_gpu(serving: ServingIndex, family: str) -> list[ServingLink]:
    """Return a link for each model that was served on a GPU family."""
    cohorts = [cohort for cohort in serving.cohorts if cohort.topology.family == family]
    return _links(cohorts, f"#{gpu_anchor(family)}")


def _links(cohorts: Iterable[Cohort], fragment: str = "") -> list[ServingLink]:
    by_model = defaultdict(list)
    for cohort in sorted(cohorts, key=cohort_order):
        by_model[cohort.model].append(cohort)
    links = []
    for model, own in list(by_model.items())[:MAX_LINKS]:
        runs = counted(sum(len(cohort.runs) for cohort in own), "run")
        detail = f"{runs} in {counted(len(own), 'cohort')}"
        links.append(ServingLink(clipped(model.title, 80), model_page(model.digest) + fragment, detail))
    return links


def links_for_model(serving: ServingIndex, name: str) -> list[ServingLink]:
    """Return a link for each served model that has `name`, such as llama-3.1-8b, in its own."""
    digests = {model.digest for model in models_named(serving, name)}
    return _links(cohort for cohort in serving.cohorts if cohort.model.digest in digests)
