"""Says what an operation computes, from the words of its name and `computations.toml`.

A wrong class is worse than none. No rank and no limit depends on a class: it only helps people to find things.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from kernelindex.format.computations import (
    ComputationRow,
    Label,
    UnusableLabelError,
    computation_table,
    phrase_meanings,
    read_label,
)
from kernelindex.format.kinds import OPAQUE_FAMILY
from kernelindex.format.names import squashed
from kernelindex.format.published.index import Classification, Operation, Pass, Workload

_NETWORK = "model"
# Splits at separators, at digits and at capitals: `RMSNorm2d` is `RMS Norm 2 d`.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_LONGEST_PHRASE = 6
_PRECISION = re.compile(r"(?<![a-z0-9])((?:nv|mx)?fp[468]|int[48]|nf4)(?![a-z0-9])")


def classify(operation: Operation, axes: Iterable[str], label: str | None = None) -> Classification | None:
    """Return what an operation computes, or None if that is not known. `axes` names its axes that are not constant."""
    all_axes = frozenset((*operation.constants, *axes))
    return _classify(operation.name, operation.title, operation.family, all_axes, label)


def common_sizes(operation: Operation, workload: Workload | None = None) -> dict[str, int]:
    """Return a group's sizes under their common names, such as `hidden`. Without a workload, only the constant ones."""
    if operation.computation is None:
        return {}
    own = {**operation.constants, **(workload.axes if workload else {})}
    sizes = {}
    for common, factors in operation.computation.axes.items():
        if all(name in own for name in factors):
            sizes[common] = math.prod(own[name] for name in factors)
    return sizes


@lru_cache(maxsize=256)
def named_precisions(title: str) -> tuple[str, ...]:
    """Return the narrow formats that a title names. The tensors that hold them often state only `int8`."""
    return tuple(sorted(set(_PRECISION.findall(title.lower()))))


@lru_cache(maxsize=4096)
def _classify(name: str, title: str, family: str, axes: frozenset[str], label: str | None) -> Classification | None:
    if label is not None:
        try:
            return _class_from_label(read_label(label, family, axes), title, axes)
        except UnusableLabelError:
            pass  # `validate` warns of it.
    if family == _NETWORK:
        parts = _narrowest(_mentions(_words(title)))
        return replace(_plain_class(_NETWORK, title, axes), fused=True, fused_with=tuple(parts))
    # An opaque operation's name starts with its suite's, which may well be that of another computation.
    texts = [title] if family == OPAQUE_FAMILY else [title, name, family]
    for text in texts:
        if mentions := _mentions(_words(text)) or _named_alone(text):
            return _class_from_mentions(mentions, text, title, axes)
    return None


def _class_from_mentions(mentions: Sequence[str], text: str, title: str, axes: frozenset[str]) -> Classification | None:
    """Class an operation as the foremost of the computations that `text` mentions, fused with the others."""
    slug, *others = _narrowest(mentions)
    lineage = computation_table().lineage(slug)
    phrases = _phrases(_words(text)) | _phrases(_words(title))
    if any(squashed(word) in phrases for row in lineage for word in row.unless):
        return None
    included = {part for row in lineage for part in row.includes}
    fused_with = []
    for other in others:
        if included.isdisjoint(row.slug for row in computation_table().lineage(other)):
            fused_with.append(other)
    found = _plain_class(slug, title, axes)
    projection_axes = lineage[0].fused_if
    has_projections = bool(projection_axes) and all(axis in found.axes for axis in projection_axes)
    pieces = _split_into_phrases(_words(text))
    small_steps = [word for word, meaning in pieces if meaning is None and word in _small_steps()]
    fused = bool(fused_with) or has_projections or not included.issuperset(small_steps)
    return replace(found, fused=fused, fused_with=tuple(fused_with))


def _plain_class(slug: str, title: str, axes: frozenset[str]) -> Classification:
    """Describe a plain operation of a known computation."""
    lineage = computation_table().lineage(slug)
    words = _words(title)
    phrases = _phrases(words)
    variants = [word for row in lineage for word in row.variants if squashed(word) in phrases]
    return Classification(
        slug=slug,
        pass_=_pass(words),
        axes=_common_axes(lineage[0], phrases, axes),
        variants=tuple(variants),
        precisions=named_precisions(title),
    )


def _class_from_label(label: Label | None, title: str, axes: frozenset[str]) -> Classification | None:
    if label is None:
        return None
    plain = _plain_class(label.slug, title, axes)
    fused = plain.fused if label.fused is None else label.fused
    return replace(plain, fused=fused, pass_=label.pass_ or plain.pass_, axes={**plain.axes, **label.axes})


def _words(text: str) -> list[str]:
    """Split a name into lower-case words. The `key=value` parts of an imported title are left out."""
    name, *parts = text.split(" · ")
    kept = [name, *(part for part in parts if "=" not in part)]
    return [word.lower() for word in _WORD.findall(" ".join(kept))]


def _phrases(words: Sequence[str]) -> set[str]:
    """Return each run of neighbouring words, joined."""
    phrases = set()
    for start in range(len(words)):
        for length in range(1, _LONGEST_PHRASE + 1):
            phrases.add("".join(words[start : start + length]))
    return phrases


def _split_into_phrases(words: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Yield the longest known phrase at each place, with its computation, or else one word with None."""
    start = 0
    while start < len(words):
        end = min(start + _LONGEST_PHRASE, len(words))
        while end > start + 1 and "".join(words[start:end]) not in phrase_meanings():
            end -= 1
        phrase = "".join(words[start:end])
        yield phrase, phrase_meanings().get(phrase)
        start = end


def _mentions(words: Sequence[str]) -> list[str]:
    return [slug for _, slug in _split_into_phrases(words) if slug]


def _named_alone(text: str) -> list[str]:
    """Return the computations that list the whole name under `alone`."""
    name = squashed(text.split(" · ")[0])
    return [row.slug for row in computation_table().rows.values() if name in row.alone]


def _narrowest(slugs: Sequence[str]) -> list[str]:
    """Return the computations in the table's order, without any that another of them is a kind of."""
    wider = {row.slug for slug in slugs for row in computation_table().lineage(slug)[1:]}
    return [slug for slug in computation_table().rows if slug in slugs and slug not in wider]


@cache
def _small_steps() -> frozenset[str]:
    return frozenset(word for row in computation_table().rows.values() for word in row.alone)


def _pass(words: Sequence[str]) -> Pass:
    # The word also occurs in `feed forward`, and in `full attention`.
    text = re.sub(r"feed forward|full att\w+", "", " ".join(words))
    present = set(text.split())
    forward = not present.isdisjoint(computation_table().passes["forward"])
    backward = not present.isdisjoint(computation_table().passes["backward"])
    if "full" in present or (forward and backward):
        return "full"
    return "backward" if backward else "forward"


def _common_axes(row: ComputationRow, phrases: set[str], axes: frozenset[str]) -> Mapping[str, tuple[str, ...]]:
    found: dict[str, tuple[str, ...]] = {}
    unused = set(axes)
    for common, spellings in row.axes.items():
        for spelling in computation_table().spellings[spellings]:
            factors = tuple(spelling.split("*"))
            if unused.issuperset(factors):
                found[common] = factors
                unused.difference_update(factors)
                break
    if unused.difference(computation_table().incidental_axes):
        # Beside unknown axes, `h` may be a height. So keep only axes whose name contains the common name.
        found = {common: factors for common, factors in found.items() if f"_{common}_" in f"_{factors[0]}_"}
    for phrase, settled in row.axes_if.items():
        if squashed(phrase) in phrases:
            found |= {common: (own,) for common, own in settled.items()}
    return {common: factors for common, factors in sorted(found.items()) if axes.issuperset(factors)}
