"""The operations that a language model needs, and whether a published operation is one of them."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from kernelindex.analysis.classification import common_sizes
from kernelindex.analysis.models.architectures import Decoder, Experts, GroupedAttention, Indexer, LatentAttention
from kernelindex.analysis.search.filters import searched_dtypes
from kernelindex.format.computations import computation_table
from kernelindex.format.findings import wrong_argument
from kernelindex.format.names import plain_dtype
from kernelindex.format.published.index import Group, Operation, Workload

Phase = Literal["decode", "prefill"]

HALF_DTYPES = ("bf16", "fp16")
WIDE_DTYPES = (*HALF_DTYPES, "fp32")
NARROW_DTYPES = ("fp8", "fp4", "mxfp8", "mxfp4", "nvfp4", "int8", "int4")

_OTHER_DTYPES = ("tf32", "fp64", "complex64", "complex128")
_RESIDUAL = re.compile(r"add|residual", re.IGNORECASE)
_NARROW_STEM = re.compile(r"(?:nv|mx)?fp[468]|u?int[48]")


@dataclass(frozen=True)
class Need:
    """One operation of a model. Its computation and sizes have the names of `format/computations.toml`."""

    role: str
    computation: str | None
    sizes: Mapping[str, int]
    """The sizes that do not depend on the number of tokens."""
    calls: int | None = None
    """How often one step runs it, if that is known."""
    adds_residual: bool = False
    phase: Phase | None = None
    rows_per_token: int = 1
    """A norm of each head has a row for each head of each token."""
    can_be_quantised: bool = False
    operations: tuple[str, ...] = ()
    """For a model that is known only by name: the digests of the operations that are tagged with it."""


def needs_of(decoder: Decoder, gpus: int = 1) -> tuple[Need, ...]:
    """Return what each of `gpus` tensor-parallel GPUs computes. Raises SetupError if the model cannot be so split.

    These are the operations of one step, joined and split as serving engines such as vLLM do.
    """
    hidden = decoder.hidden
    layers = decoder.layers
    vocabulary = math.ceil(decoder.vocabulary / gpus)
    plain_norms = 1 + 2 * layers if decoder.has_output_norms else 1
    needs = [
        Need("Embedding", "embedding", {"vocab": vocabulary, "hidden": hidden}, 1),
        Need("RMSNorm", "rmsnorm", {"hidden": hidden}, plain_norms),
        Need("Residual add and RMSNorm", "rmsnorm", {"hidden": hidden}, 2 * layers, adds_residual=True),
    ]
    heads = _share(decoder.heads, gpus, "attention heads")
    if isinstance(decoder.attention, LatentAttention):
        needs += _latent_attention(decoder, decoder.attention, heads)
    else:
        needs += _grouped_attention(decoder, decoder.attention, heads, gpus)
    if decoder.mlp_width:
        dense_layers = layers - (decoder.experts.layers if decoder.experts else 0)
        needs += _mlp("MLP", decoder, _share(decoder.mlp_width, gpus, "columns of the MLP"), dense_layers)
    if decoder.experts:
        needs += _experts(decoder, decoder.experts, gpus)
    needs.append(Need("LM head", "gemm", {"n": vocabulary, "k": hidden}, 1))
    return tuple(needs)


def _grouped_attention(decoder: Decoder, attention: GroupedAttention, heads: int, gpus: int) -> Iterator[Need]:
    layers = decoder.layers
    head_dim = attention.head_dim
    kv_heads = 1  # With more GPUs than such heads, several hold a copy of each.
    if gpus % attention.kv_heads:
        kv_heads = _share(attention.kv_heads, gpus, "key and value heads")
    yield _projection("QKV projection", (heads + 2 * kv_heads) * head_dim, decoder.hidden, layers)
    if attention.has_head_norms:
        yield Need("Query head norm", "rmsnorm", {"hidden": head_dim}, layers, rows_per_token=heads)
        yield Need("Key head norm", "rmsnorm", {"hidden": head_dim}, layers, rows_per_token=kv_heads)
    if attention.has_projection_norms:
        yield Need("Query norm", "rmsnorm", {"hidden": heads * head_dim}, layers)
        yield Need("Key norm", "rmsnorm", {"hidden": kv_heads * head_dim}, layers)
    sizes = {"heads": heads, "kv_heads": kv_heads, "head_dim": head_dim}
    yield Need("RoPE", "rope", sizes, layers)
    yield Need("Attention, decode", "attention", sizes, layers, phase="decode")
    yield Need("Attention, prefill", "attention", sizes, layers, phase="prefill")
    yield _projection("Output projection", decoder.hidden, heads * head_dim, layers)


def _latent_attention(decoder: Decoder, attention: LatentAttention, heads: int) -> Iterator[Need]:
    hidden = decoder.hidden
    layers = decoder.layers
    qk_dim = attention.nope_dim + attention.rope_dim
    compressed = attention.kv_rank + attention.rope_dim
    # Every GPU computes the whole of what is compressed. Only the heads are split.
    if attention.q_rank:
        yield _projection("Q and KV down projection", attention.q_rank + compressed, hidden, layers)
        yield Need("Q latent norm", "rmsnorm", {"hidden": attention.q_rank}, layers)
        yield _projection("Q up projection", heads * qk_dim, attention.q_rank, layers)
    else:
        yield _projection("Q projection", heads * qk_dim, hidden, layers)
        yield _projection("KV down projection", compressed, hidden, layers)
    yield Need("KV latent norm", "rmsnorm", {"hidden": attention.kv_rank}, layers)
    yield Need("RoPE", "rope", {"heads": heads, "kv_heads": 1, "head_dim": attention.rope_dim}, layers)
    if attention.indexer and attention.q_rank:
        yield from _indexer(attention.indexer, hidden, attention.q_rank)

    # Decoding attends to the compressed cache, and applies the up projection to queries and outputs instead.
    into_latent = {"batch": heads, "n": attention.kv_rank, "k": attention.nope_dim}
    latent = {"heads": heads, "latent_dim": attention.kv_rank, "rope_dim": attention.rope_dim}
    out_of_latent = {"batch": heads, "n": attention.value_dim, "k": attention.kv_rank}
    yield Need("Q into the latent, decode", "batched-gemm", into_latent, layers)
    if attention.indexer:
        yield Need("Sparse attention", "sparse-attention", latent | {"top_k": attention.indexer.top_k}, layers)
    else:
        yield Need("Attention, decode", "mla", latent, layers, phase="decode")
    yield Need("V out of the latent, decode", "batched-gemm", out_of_latent, layers)

    expanded_width = heads * (attention.nope_dim + attention.value_dim)
    expanded = {"heads": heads, "qk_dim": qk_dim, "value_dim": attention.value_dim}
    yield _projection("KV up projection, prefill", expanded_width, attention.kv_rank, layers)
    # Until a prompt is longer than an indexer's choice, every token is chosen, and attention is dense.
    prefill = "Attention, prefill"
    if attention.indexer:
        prefill += f" of up to {attention.indexer.top_k:,} tokens"
    yield Need(prefill, "mla", expanded, layers, phase="prefill")
    yield _projection("Output projection", hidden, heads * attention.value_dim, layers)


def _indexer(indexer: Indexer, hidden: int, q_rank: int) -> Iterator[Need]:
    """Every GPU runs the whole indexer."""
    layers = indexer.layers
    yield _projection("Indexer Q projection", indexer.heads * indexer.head_dim, q_rank, layers)
    yield _projection("Indexer K projection", indexer.head_dim, hidden, layers)
    yield Need("Indexer K norm", "layernorm", {"hidden": indexer.head_dim}, layers)
    yield Need("Indexer head weights", "gemm", {"n": indexer.heads, "k": hidden}, layers)
    sizes = {"heads": indexer.heads, "head_dim": indexer.head_dim, "top_k": indexer.top_k}
    yield Need("Indexer scores and top-k", "attention-indexer", sizes, layers)


def _mlp(name: str, decoder: Decoder, width: int, layers: int) -> Iterator[Need]:
    yield _projection(f"{name} gate and up projection", 2 * width, decoder.hidden, layers)
    yield Need(f"{name} activation", decoder.activation, {"intermediate": width}, layers)
    yield _projection(f"{name} down projection", decoder.hidden, width, layers)


def _experts(decoder: Decoder, experts: Experts, gpus: int) -> Iterator[Need]:
    routing = {"experts": experts.count, "top_k": experts.per_token}
    widths = {"hidden": decoder.hidden, "intermediate": _share(experts.width, gpus, "columns of an expert")}
    yield Need("Router projection", "gemm", {"n": experts.count, "k": decoder.hidden}, experts.layers)
    yield Need("Routing", "moe-routing", routing, experts.layers)
    yield Need("Experts", "moe", widths | routing, experts.layers, can_be_quantised=True)
    if experts.shared_width:
        width = _share(experts.shared_width, gpus, "columns of the shared expert")
        yield from _mlp("Shared expert", decoder, width, experts.layers)


def _projection(role: str, outputs: int, inputs: int, calls: int) -> Need:
    return Need(role, "gemm", {"n": outputs, "k": inputs}, calls, can_be_quantised=True)


def _share(whole: int, gpus: int, what: str) -> int:
    if whole % gpus:
        message = f"{gpus} GPUs cannot share the {whole:,} {what} evenly."
        raise wrong_argument("--tensor-parallel", message, f"Give a number that divides {whole:,}.")
    return whole // gpus


# Whether a published operation computes what a model needs, and at which sizes and precision.


def title_of(slug: str) -> str:
    """Return a computation's title. A newer index may have one that this tool's table lacks."""
    return computation_table().rows[slug].title if slug in computation_table().rows else slug


def adds_residual(operation: Operation) -> bool:
    """Check whether it is fused with an addition, and with no larger step."""
    computation = operation.computation
    if computation is None or not computation.fused or computation.fused_with:
        return False
    return _RESIDUAL.search(operation.title) is not None


def phase_of(operation: Operation) -> Phase | None:
    variants = operation.computation.variants if operation.computation else ()
    if "decode" in variants:
        return "decode"
    return "prefill" if "prefill" in variants or "causal" in variants else None


def computes(operation: Operation, need: Need) -> bool:
    """Check all but the sizes and the precision."""
    if need.operations:
        return operation.digest in need.operations
    computation = operation.computation
    if computation is None or computation.slug != need.computation or computation.pass_ != "forward":
        return False
    if "sliding window" in computation.variants or phase_of(operation) != need.phase:
        return False
    return adds_residual(operation) if need.adds_residual else not computation.fused


def stated_sizes(operation: Operation, workload: Workload | None = None) -> dict[str, int]:
    """Return the sizes under their common names, with those that follow from others."""
    sizes = common_sizes(operation, workload)
    if "m" in sizes:
        sizes.setdefault("tokens", sizes["m"])
    if "batch" in sizes and "seq_len" in sizes:
        is_decode = phase_of(operation) == "decode"
        sizes.setdefault("tokens", sizes["batch"] if is_decode else sizes["batch"] * sizes["seq_len"])
    if sizes.get("heads") and "hidden" in sizes:
        sizes.setdefault("head_dim", sizes["hidden"] // sizes["heads"])
    return sizes


def contradicts(sizes: Mapping[str, int], need: Need) -> bool:
    return any(sizes.get(name, size) != size for name, size in need.sizes.items())


def precision_of(group: Group) -> str | None:
    """Return the narrowest format that the group computes in, as `bf16` or `fp4+fp8`. None if it states none."""
    computation = group.operation.computation
    if computation and computation.precisions:
        return "+".join(computation.precisions)
    dtypes = [plain_dtype(dtype) for dtype in searched_dtypes(group.operation, group.workload.dtypes)]
    narrow = {stem[0] for stem in map(_NARROW_STEM.match, dtypes) if stem}
    if narrow:
        return "+".join(sorted(narrow))
    return next((dtype for dtype in (*WIDE_DTYPES, *_OTHER_DTYPES) if dtype in dtypes), None)


def is_precision(found: str | None, wanted: str) -> bool:
    """Check a precision. `fp4` covers `nvfp4` and `mxfp4`."""
    return found in (wanted, f"nv{wanted}", f"mx{wanted}")
