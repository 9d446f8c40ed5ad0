"""Reads a query's words as terms, by the phrases that one index knows.

`site/assets/reading.js` repeats `read_words`, with the rewrites and the phrases as published data.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from kernelindex.analysis.hardware.gpus import known_gpus
from kernelindex.analysis.matching import words_of
from kernelindex.analysis.search.query import Term, TermKind
from kernelindex.format.computations import computation_table
from kernelindex.format.kinds import OPAQUE_FAMILY
from kernelindex.format.names import plain_dtype, squashed
from kernelindex.format.published.index import CatalogEntry, Computation

Vocabulary = Mapping[str, Term]
"""What each phrase means, by its squashed text."""

_FILLER = "a an at best fast fastest for gpu in is kernel kernels of on or the vs what which with"
_DTYPES = (
    "fp64 f64 float64 double fp32 f32 float32 tf32 fp16 f16 float16 half bf16 bfloat16 fp8 float8 fp8_e4m3 fp8_e5m2"
    " float8_e4m3fn float8_e5m2 fp6 fp4 mxfp8 mxfp6 mxfp4 nvfp4 nf4 int64 int32 int16 int8 int4 uint8"
)
_GPU_DETAILS = "nvidia amd intel geforce instinct tesla pcie sxm nvl"
_SHORTEST_NAME = 3

MAX_QUERY_LENGTH = 500

_NUMBER = r"([0-9]{1,15}k?)"
_AXES = "hidden|hidden_size|tokens|batch|batch_size|heads|kv_heads|head_dim|seq|seq_len|seqlen|vocab|experts|m|n|k"
REWRITES = (
    (r"([ =][0-9]{1,3}),([0-9]{3})(?=,? )", r"\1\2"),
    (r"[\s,]+", " "),
    (r" sgemm(?= )", " gemm fp32"),
    (r" dgemm(?= )", " gemm fp64"),
    (r" hgemm(?= )", " gemm fp16"),
    (r" ?= ?", "="),
    (r" (hidden|batch|page|vocab) size[ =]", r" \1_size "),
    (r" (head dim|headdim|head size)[ =]", " head_dim "),
    (r" kv heads[ =]", " kv_heads "),
    (r" (seq len|sequence length)[ =]", " seq_len "),
    (rf" {_NUMBER} ?[x×] ?{_NUMBER} ?[x×] ?{_NUMBER}(?= )", r" m=\1 n=\2 k=\3"),
    (rf" {_NUMBER} ?[x×] ?{_NUMBER}(?= )", r" \1 \2"),
    (r" top k ", " top_k "),
    (rf" ({_AXES}|page_size|vocab_size|top_k) {_NUMBER}(?= )", r" \1=\2"),
    (rf" {_NUMBER} (tokens|heads|experts)(?= )", r" \2=\1"),
    (r" ([mnk])([0-9]{1,15})(?= )", r" \1=\2"),
    (r" h([0-9]{4,15})(?= )", r" h=\1"),  # A shorter one may be a GPU.
)
"""Turn the ways of writing a size into `name=size`, and spell out the dtype in a BLAS name.

Each pattern means the same in Python and in JavaScript.
"""

_SIZE = re.compile(r"(?:([a-z][a-z0-9_-]*)=)?(-?[0-9]{1,15})(k?)")
_PROJECT = "project:"
_LONGEST_PHRASE = 5
# A smaller number beside a computation is more likely to be part of a name, as in `kernelbench 36 rmsnorm`.
_SMALLEST_MAIN_SIZE = 128


def read_words(words: Sequence[str], vocabulary: Vocabulary, computations: Sequence[Computation]) -> tuple[Term, ...]:
    """Read the longest known phrase at each place. Any other word is a size, or must be part of a name."""
    text = f" {' '.join(words).lower()} "
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text)
    left = [word for word in text.split() if squashed(word)]
    terms = []
    while left:
        length, term = _first_term(left, vocabulary)
        if term.kind != "filler":
            terms.append(term)
        left = left[length:]
    if not terms:  # Without this, `***` or `kernel` would list everything.
        return tuple(_name_word(word) for word in words)
    return tuple(_with_main_axis(terms, computations))


def _first_term(words: Sequence[str], vocabulary: Vocabulary) -> tuple[int, Term]:
    """Return how many words the first term has, and the term."""
    # With this prefix, a project can be asked for although its name means something else too.
    if words[0].startswith(_PROJECT):
        name = words[0].removeprefix(_PROJECT)
        return 1, Term(name, "project", f"project {name}", (name,))
    for length in range(min(len(words), _LONGEST_PHRASE), 0, -1):
        text = " ".join(words[:length])
        if "=" not in text and (known := vocabulary.get(squashed(text))):
            return length, replace(known, text=text)
    if size := _SIZE.fullmatch(words[0]):
        axis, number, thousands = size.groups()
        return 1, size_term(axis, int(number) * (1024 if thousands else 1), words[0])
    return 1, _name_word(words[0])


def size_term(axis: str | None, size: int, text: str | None = None) -> Term:
    meaning = f"size {axis}={size}" if axis else f"any size {size}"
    return Term(text or f"{axis}={size}", "size", meaning, axis=axis, size=size)


def _name_word(word: str) -> Term:
    return Term(word, "word", f"name has {word}")


def _with_main_axis(terms: list[Term], computations: Sequence[Computation]) -> list[Term]:
    """Read the number in `rmsnorm 4096` as its width, and not as any size that a group has."""
    slugs = [term.values[0] for term in terms if term.kind == "computation"]
    sizes = [term for term in terms if term.kind == "size"]
    if len(slugs) != 1 or len(sizes) != 1:
        return terms
    (bare,) = sizes
    main_axis = next(computation.main_axis for computation in computations if computation.slug == slugs[0])
    if bare.axis or not main_axis or not bare.size or bare.size < _SMALLEST_MAIN_SIZE:
        return terms
    return [size_term(main_axis, bare.size, bare.text) if term is bare else term for term in terms]


def vocabulary(entries: Sequence[CatalogEntry], computations: Sequence[Computation]) -> Vocabulary:
    """Return the phrases of an index. A phrase with several meanings has the first of them here."""
    measured = _words_in(machine for entry in entries for machine in entry.machines)
    name_words = _words_in(entry.name for entry in entries)
    names = " ".join(squashed(entry.name) for entry in entries)
    # An imported title goes on with its parameters, as in `geglu · hidden_act=gelu_pytorch_tanh`.
    titles = " ".join(squashed(entry.title.split(" · ")[0]) for entry in entries)
    projects = {(name, title) for entry in entries for name, title in (entry.projects or {}).items()}
    sources = {source for entry in entries for source in entry.sources}
    languages = {language for entry in entries for language in entry.languages or ()} - {"unspecified"}

    # Part of an operation's name keeps finding that operation: `l2` is a level of KernelBench before it is a GPU.
    terms = [
        *_operation_terms(computations),
        *_dtype_terms(entries),
        *_except(_gpu_terms(entries, measured), name_words - measured),
        *(Term(word, "filler", "") for word in _FILLER.split()),
        *_except(_project_terms(projects), titles),
        *_model_terms(entries),
        *_except(_by_first_word("project", projects), titles),
        *_except(_source_terms(sources), f"{titles} {names}"),
        *_except((Term(one, "language", f"language {one}", (one,)) for one in sorted(languages)), titles),
    ]
    phrases: dict[str, Term] = {}
    for term in terms:
        phrases.setdefault(squashed(term.text), term)
    phrases.pop("", None)
    return phrases


def _words_in(texts: Iterable[str]) -> set[str]:
    return set(words_of(" ".join(texts)))


def _operation_terms(computations: Sequence[Computation]) -> Iterator[Term]:
    for computation in computations:
        for synonym in computation.synonyms:
            yield Term(synonym, "computation", f"computation {computation.title}", (computation.slug,))
    for name, spellings in computation_table().passes.items():
        for spelling in spellings:
            yield Term(spelling, "pass", f"{name} pass", (name,))
    yield Term("fused", "fused", "fused", ("fused",))


def _dtype_terms(entries: Sequence[CatalogEntry]) -> Iterator[Term]:
    stated = {dtype for entry in entries for dtype in entry.dtypes if not dtype.isalpha()}
    for spelling in (*_DTYPES.split(), *sorted(stated)):
        dtype = plain_dtype(spelling)
        yield Term(spelling, "dtype", f"dtype {dtype}", (dtype,))
        if "float" in spelling:
            yield Term(f"torch.{spelling}", "dtype", f"dtype {dtype}", (dtype,))


def _except(terms: Iterable[Term], taken: Container[str]) -> Iterator[Term]:
    return (term for term in terms if squashed(term.text) not in taken)


def _gpu_terms(entries: Sequence[CatalogEntry], measured: set[str]) -> Iterator[Term]:
    for gpu in known_gpus():
        yield Term(gpu.family, "gpu", f"GPU {gpu.family}", (gpu.family,))
    architectures = {gpu.architecture: [gpu.architecture] for gpu in known_gpus()}
    for word, meant in (architectures | dict(computation_table().generations)).items():
        # An older index may not know a GPU's architecture, so the families are asked for too.
        families = sorted({gpu.family for gpu in known_gpus() if gpu.architecture in meant})
        yield Term(word, "gpu", f"GPU {' or '.join(meant)}", (*meant, *families))
    details = {word for word in measured if re.fullmatch(r"\d+gb|(sxm|hbm)\w+", word)}
    for word in sorted(details.union(_GPU_DETAILS.split())):
        # `GPU H100 · GPU pcie` would read as either of two GPUs.
        yield Term(word, "gpu detail", f"GPU variant {word}", (word,))
    # These are short names, such as `4090`, and those of GPUs that the table lacks.
    products = _words_in(product for entry in entries for product in entry.gpus)
    for word in sorted(products):
        if len(word) >= _SHORTEST_NAME and not word.isalpha():
            yield Term(word, "gpu", f"GPU {word}", (word,))


def _project_terms(projects: set[tuple[str, str]]) -> Iterator[Term]:
    for name, title in sorted(projects):
        for spelling in (name, title):
            if len(spelling) >= _SHORTEST_NAME:
                yield Term(spelling, "project", f"project {title}", (name,))
        if name == "pytorch":
            yield Term("torch", "project", f"project {title}", (name,))


def _model_terms(entries: Sequence[CatalogEntry]) -> Iterator[Term]:
    """Let `llama`, `llama 3` and `llama 3.1 8b` each mean the models whose names start so."""
    for tag in sorted({tag for entry in entries for tag in model_tags(entry)}):
        words = words_of(tag)
        starts = [words[0].rstrip("0123456789")]
        starts.extend("-".join(words[:length]) for length in range(1, len(words) + 1))
        for start in starts:
            yield Term(start, "model", f"model {start}")


def _by_first_word(kind: TermKind, titles: set[tuple[str, str]]) -> Iterator[Term]:
    """Let `liger` mean Liger Kernel. A word that several names start with means any of them."""
    sharing: dict[str, dict[str, str]] = defaultdict(dict)
    for name, title in sorted(titles):
        first = name.split("-")[0]
        if len(first) >= _SHORTEST_NAME:
            sharing[first][name] = title
    for word, named in sharing.items():
        yield Term(word, kind, f"{kind} {' or '.join(named.values())}", tuple(named))


def _source_terms(sources: set[str]) -> Iterator[Term]:
    for slug in sorted(sources):
        yield Term(slug, "source", f"source {slug}", (slug,))
    yield from _by_first_word("source", {(slug, slug) for slug in sources})


def model_tags(entry: CatalogEntry) -> Iterator[str]:
    """Yield those of an operation's aliases that name a model."""
    for term in entry.terms:
        family = re.match("[a-z]+", term.lower())
        if term in (entry.name, entry.title, entry.family) or not family or family[0] not in computation_table().models:
            continue
        # An imported benchmark has its own name as an alias, and that may be `llama4_rope`.
        if entry.family != OPAQUE_FAMILY or squashed(term) not in squashed(entry.name):
            yield term
