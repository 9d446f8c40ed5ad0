"""The computations that an operation can be, from `computations.toml`, and the label that names one."""

import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import resources

from kernelindex.format.digests import digest_of_value
from kernelindex.format.findings import choose_from, shown
from kernelindex.format.kinds import OPAQUE_FAMILY
from kernelindex.format.names import squashed
from kernelindex.format.published.index import PASSES, Computation, Operation, Pass

COMPUTATION_LABEL = "computation"
"""The label that overrules a class, as in `computation: rmsnorm fused backward hidden=d`, or `computation: none`."""

_LABEL_AXIS = re.compile(r"([a-z_]+)=([a-z0-9_]+(?:\*[a-z0-9_]+)*)")
# Change this whenever `classification.py` would class an operation differently.
_RULES = "computations-v1"


@dataclass(frozen=True)
class ComputationRow:
    slug: str
    title: str
    synonyms: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    alone: list[str] = field(default_factory=list)
    kind_of: str | None = None
    includes: list[str] = field(default_factory=list)
    unless: list[str] = field(default_factory=list)
    variants: list[str] = field(default_factory=list)
    axes: Mapping[str, str] = field(default_factory=dict)
    axes_if: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    fused_if: list[str] = field(default_factory=list)
    main_axis: str | None = None


@dataclass(frozen=True)
class ComputationTable:
    digest: str
    rows: Mapping[str, ComputationRow]
    """By slug, in the order of the file."""
    neutral: list[str]
    incidental_axes: list[str]
    models: list[str]
    passes: Mapping[str, list[str]]
    abbreviations: Mapping[str, str]
    generations: Mapping[str, list[str]]
    spellings: Mapping[str, list[str]]

    def lineage(self, slug: str) -> list[ComputationRow]:
        """Return a computation's row, and then the rows of the wider ones that it is a kind of."""
        row = self.rows[slug]
        if row.kind_of is None:
            return [row]
        return [row, *self.lineage(row.kind_of)]


@cache
def computation_table() -> ComputationTable:
    text = resources.files("kernelindex.format").joinpath("computations.toml").read_text(encoding="utf-8")
    data = tomllib.loads(text)
    # The order of the rows counts, and a digest would not see that in a mapping.
    digest = digest_of_value([_RULES, list(data["computations"]), data])
    rows = {slug: ComputationRow(slug, **fields) for slug, fields in data.pop("computations").items()}
    return ComputationTable(digest, rows, **data)


def computations_in_use(operations: Iterable[Operation]) -> tuple[Computation, ...]:
    """Describe the computations that these operations have, and the wider ones, in the order of their slugs."""
    slugs = set()
    for operation in operations:
        if operation.computation:
            slugs.add(operation.computation.slug)
            slugs.update(operation.computation.fused_with)
    table = computation_table()
    rows: dict[str, ComputationRow] = {}
    for slug in slugs & table.rows.keys():
        rows |= {row.slug: row for row in table.lineage(slug)}
    return tuple(_published(rows[slug]) for slug in sorted(rows))


def _published(row: ComputationRow) -> Computation:
    axes = {}
    for common, spellings in row.axes.items():
        axes[common] = tuple(name for name in computation_table().spellings[spellings] if "*" not in name)
    return Computation(row.slug, row.title, tuple(row.synonyms), row.kind_of, axes, row.main_axis)


@cache
def phrase_meanings() -> dict[str, str | None]:
    """Return the computation that each phrase shows. A neutral phrase shows none."""
    meanings: dict[str, str | None] = dict.fromkeys(map(squashed, computation_table().neutral))
    for row in computation_table().rows.values():
        for phrase in (*row.synonyms, *row.names):
            meanings[squashed(phrase)] = row.slug
    return meanings


@dataclass
class Label:
    """What an operation's own label says that it computes. None leaves a part to the table."""

    slug: str
    fused: bool | None = None
    pass_: Pass | None = None
    axes: dict[str, tuple[str, ...]] = field(default_factory=dict)


class UnusableLabelError(Exception):
    """Its arguments are what is wrong, and a hint."""


def read_label(text: str, family: str, axes: Collection[str]) -> Label | None:
    """Read the label of an operation that has these axes. Return None for `none`. Raises UnusableLabelError."""
    slug, *words = text.lower().replace(",", " ").split() or [""]
    if slug == "none" and not words:
        return None
    slug = phrase_meanings().get(squashed(slug)) or slug
    rows = computation_table().rows
    if slug not in rows:
        raise UnusableLabelError(f"names no known computation with {shown(slug)}", choose_from(slug, rows))
    label = Label(slug)
    common_names = rows[slug].axes
    for word in words:
        axis = _LABEL_AXIS.fullmatch(word)
        if word in ("plain", "fused"):
            label.fused = word == "fused"
        elif word in PASSES:
            label.pass_ = word
        elif axis and axis[1] in common_names:
            factors = tuple(axis[2].split("*"))
            if family != OPAQUE_FAMILY and not set(factors).issubset(axes):
                raise UnusableLabelError(f"names no axis with {shown(word)}", choose_from(axis[2], sorted(axes)))
            label.axes[axis[1]] = factors
        else:
            choices = ["plain", "fused", *PASSES, *(f"{name}=AXIS" for name in common_names)]
            raise UnusableLabelError(f"has the unknown word {shown(word)}", f"Use any of: {', '.join(choices)}.")
    return label
