"""The set-up of a result of vLLM or SGLang: its model, server and workload. Flags fill in what the file leaves out.

SGLang's `server_info` holds the server's keys, and vLLM's `--metadata` can hold anything. So only the fields that are
named here are read, and no message quotes `server_info`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from kernelindex.format.fields import get_at, stated, with_value
from kernelindex.format.findings import Place, RefusedError, wrong_argument
from kernelindex.format.names import plain_dtype
from kernelindex.format.naming import token
from kernelindex.format.parsing.documents import Document
from kernelindex.format.wording.text import dotted
from kernelindex.importers.files import bad_field, count, finite, number, optional
from kernelindex.importers.machines import check_gpu_flag
from kernelindex.importers.options import ImportOptions, require
from kernelindex.registry.rules.comparison import arrival_with

Length = int | Literal["dataset"]
"""A length in tokens that was asked for, or `dataset` if each request has that of its own text."""

# For each flag: what the input does not say, and a hint.
_MISSING_FLAG_TEXTS = {
    "--gpu": ("which GPU it was", "Pass --gpu with the name that nvidia-smi or amd-smi gives."),
    "--gpu-count": ("how many GPUs served it", "Pass --gpu-count with their total, and --nodes if there were several."),
    "--model": ("the model's public name", "Pass --model, such as --model meta-llama/Llama-3.1-8B-Instruct."),
    "--server": ("which server answered", "Pass --server, such as --server vLLM. The benchmark can call any."),
    "--server-version": ("the server's version", "Pass --server-version with a version or a commit."),
    "--dataset": ("where the prompts came from", "Pass --dataset, such as --dataset random or --dataset sharegpt."),
    "--input-len": ("how long the prompts were to be", "Pass --input-len in tokens, or `dataset` if none was set."),
    "--output-len": ("how long the outputs were to be", "Pass --output-len in tokens, or `dataset` if none was set."),
}

_PUBLIC_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")
_VLLM_DATE = re.compile(r"(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)(\d\d)")
_SGLANG_RANDOM = ("random", "random-ids")
# The settings in `server_info`, and where each goes in a configuration.
_SGLANG_WORDS = {
    "quantization": ("quantization",),
    "attention_backend": ("attentionBackend",),
    "kv_cache_dtype": ("kvCache", "dtype"),
    "speculative_algorithm": ("speculative", "method"),
}
_SGLANG_COUNTS = {
    "tp_size": ("parallelism", "tensor"),
    "pp_size": ("parallelism", "pipeline"),
    "dp_size": ("parallelism", "data"),
    "ep_size": ("parallelism", "expert"),
    "context_length": ("limits", "maxSequenceLength"),
    "max_running_requests": ("limits", "maxBatchSize"),
}
_SGLANG_OPTIONS = (
    *("chunked_prefill_size", "mem_fraction_static", "page_size", "speculative_num_draft_tokens"),
    *("disable_radix_cache", "disable_cuda_graph", "enable_dp_attention", "enable_torch_compile"),
)

_INFINITE = ("inf", "infinity")
_LENGTH_MARGIN = 0.25
"""By what share a mean length may pass those that were asked for, since text is tokenised again."""
_CHAT_TEMPLATE_TOKENS = 100
_SHORT_OUTPUT_SHARE = 0.9


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    gpu_count: int | None = None
    """Of all nodes together."""
    nodes: int | None = None
    interconnect: str | None = None
    model: str | None = None
    server: str | None = None
    server_version: str | None = None
    configuration: str | None = None
    dtype: str | None = None
    quantization: str | None = None
    tensor_parallel: int | None = None
    dataset: str | None = None
    input_len: Length | None = None
    output_len: Length | None = None
    range_ratio: float = 0
    """vLLM's: each length is drawn from within this share of the one that was asked for."""


@dataclass(frozen=True)
class Span:
    """The shortest and the longest length that was asked for. With neither, the data set decides."""

    least: int | None = None
    most: int | None = None


@dataclass(frozen=True, kw_only=True)
class Setup:
    """How one result came about. What is None is stated by neither the file nor a flag."""

    named_model: str | None
    """The model as the file names it, which may be a folder or an alias."""
    model: str | None
    tokenizer: str | None = None
    server: str | None
    version: str | None
    label: str | None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the configuration's `spec`."""
    nodes: int | None = None
    dataset: str | None
    prompt: Span | None
    output: Span | None
    date: str | None = None


def check_flags(setups: Sequence[Setup], options: ImportOptions, flags: ServerOptions, place: Place) -> None:
    """Raise one SetupError for all that any result lacks, or for a flag that cannot be right."""
    given = {
        "--gpu": options.gpu,
        "--gpu-count": flags.gpu_count,
        "--model": all(setup.model for setup in setups),
        "--server": all(setup.server for setup in setups),
        "--server-version": all(setup.version for setup in setups),
        "--dataset": all(setup.dataset for setup in setups),
        "--input-len": all(setup.prompt for setup in setups),
        "--output-len": all(setup.output for setup in setups),
        "--observed-at": options.observed_at or all(setup.date for setup in setups),
    }
    if setups:
        require(given, place, _MISSING_FLAG_TEXTS)
    check_gpu_flag(options.gpu)
    models = {setup.named_model for setup in setups if setup.named_model}
    if flags.model and len(models) > 1:
        message = f"The input has results of {len(models)} models, and this would make them one."
        raise wrong_argument("--model", message, "Import each model's results by themselves.")


def vllm_setup(row: Document, flags: ServerOptions) -> Setup:
    """Raises RefusedError for a field that vLLM would not have written."""
    model = optional(row, str, "model_id")
    tokenizer = optional(row, str, "tokenizer_id")
    date = optional(row, str, "date")
    if date and (parts := _VLLM_DATE.fullmatch(date)):
        date = "{}-{}-{} {}:{}:{}".format(*parts.groups())
    dataset = _dataset_name(flags.dataset)
    return Setup(
        named_model=model,
        model=flags.model or _if_public(model),
        tokenizer=None if tokenizer == model else _if_public(tokenizer),
        server=flags.server,
        version=flags.server_version,
        label=flags.configuration or optional(row, str, "label"),
        dataset=dataset,
        prompt=_asked_span(flags.input_len, dataset, flags.range_ratio),
        output=_asked_span(flags.output_len, dataset, flags.range_ratio),
        date=date,
    )


def sglang_setup(row: Document, flags: ServerOptions) -> Setup:
    """Raises RefusedError for a field that SGLang would not have written."""
    # A router for separate prefill and decode servers lists each of them.
    info = get_at(row.value, ("server_info", "decode", 0)) or row.value.get("server_info")
    model = _word(info, "model_path")
    tokenizer = _word(info, "tokenizer_path")
    backend = optional(row, str, "backend") or ""
    dataset = _dataset_name(optional(row, str, "dataset_name") or flags.dataset)
    prompt = _asked_span(flags.input_len, dataset)
    output = _asked_span(flags.output_len, dataset)
    # Every line has the lengths of these two data sets, but only those of its own were used.
    if dataset in _SGLANG_RANDOM:
        prompt = _sglang_random_span(row, "random_input_len")
        output = _sglang_random_span(row, "random_output_len")
    elif dataset == "sharegpt" and row.value.get("sharegpt_output_len") is not None:
        length = count(row, "sharegpt_output_len")
        output = Span(length, length)
    return Setup(
        named_model=model,
        model=flags.model or _if_public(model),
        tokenizer=None if tokenizer == model else _if_public(tokenizer),
        server=flags.server or ("SGLang" if backend.strip().casefold().startswith("sglang") else None),
        version=_word(info, "version") or flags.server_version,
        label=flags.configuration or optional(row, str, "tag"),
        settings=_sglang_settings(info),
        nodes=_count(info, "nnodes"),
        dataset=dataset,
        prompt=prompt,
        output=output,
    )


def _if_public(name: str | None) -> str | None:
    """Return a name such as `org/model`. A path or an address names nothing to others, and may be private."""
    return name if name and _PUBLIC_NAME.fullmatch(name) else None


def _dataset_name(name: str | None) -> str | None:
    """Fold the letter case, so that `ShareGPT` and `sharegpt` are one workload."""
    return name.strip().casefold() if name else None


def _asked_span(length: Length | None, dataset: str | None, range_ratio: float = 0) -> Span | None:
    if isinstance(length, int):
        return Span(round(length * (1 - range_ratio)), round(length * (1 + range_ratio)))
    if length == "dataset" or dataset == "sharegpt":
        return Span()
    return None


def _sglang_random_span(row: Document, key: str) -> Span:
    """Unlike vLLM, SGLang draws each length from between a share of the stated one and all of it."""
    most = count(row, key)
    share = number(row, "random_range_ratio")
    if share > 1:
        raise bad_field(row, "random_range_ratio", "a share from 0 to 1")
    return Span(max(int(most * share), 1), most)


def _sglang_settings(info: object) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if dtype := _word(info, "dtype"):
        settings["dtype"] = token(plain_dtype(dtype))
    for key, pointer in _SGLANG_WORDS.items():
        if word := _word(info, key):
            settings = with_value(settings, pointer, token(word))
    for key, pointer in _SGLANG_COUNTS.items():
        if size := _count(info, key):
            settings = with_value(settings, pointer, size)
    for key in _SGLANG_OPTIONS:
        value = get_at(info, (key,))
        if setting := "true" if value is True else finite(value):
            settings = with_value(settings, ("options", key), str(setting))
    return settings


def _word(info: object, key: str) -> str | None:
    value = get_at(info, (key,))
    return value if isinstance(value, str) and value != "auto" else None


def _count(info: object, key: str) -> int | None:
    value = finite(get_at(info, (key,)))
    return value if isinstance(value, int) and value > 0 else None


# The workload, from the load and the lengths.


def workload_of(row: Document, setup: Setup, requests: int) -> tuple[str, dict[str, Any]]:
    """Return the title and `spec` of a result's workload. Raises RefusedError."""
    rate = _rate(row)
    concurrency = None if row.value.get("max_concurrency") in (None, 0) else count(row, "max_concurrency")
    if rate:
        load = "open_loop"
    elif concurrency:
        load = "closed_loop"
    else:
        load = "offline"
    lengths = stated({"prompt": _lengths(setup.prompt), "output": _lengths(setup.output)})
    spec = {
        "streaming": _was_streamed(row),
        "loadGeneration": load,
        "dataset": {"name": setup.dataset},
        "tokens": lengths or None,
        "arrival": arrival_with(concurrency, _process(row) if rate else None),
        "requestRatePerSecond": rate,
        "requestCount": requests,
    }
    title = dotted(
        f"concurrency {concurrency}" if concurrency else None,
        f"{rate:g} a second" if rate else None,
        "all at once" if load == "offline" else None,
        _span_words(setup.prompt, "in"),
        _span_words(setup.output, "out"),
        f"{requests} {setup.dataset} prompts",
    )
    return title, stated(spec)


def mean_length(row: Document, key: str) -> float:
    return number(row, key) / count(row, "completed")


def check_lengths(row: Document, setup: Setup) -> None:
    """Raise RefusedError if the totals show that a result had other lengths than the flags say, as in a sweep."""
    prompt, output = setup.prompt or Span(), setup.output or Span()
    if prompt.least is not None and prompt.most:
        mean = mean_length(row, "total_input_tokens")
        most = prompt.most * (1 + _LENGTH_MARGIN) + _CHAT_TEMPLATE_TOKENS
        if not prompt.least * (1 - _LENGTH_MARGIN) <= mean <= most:
            raise _other_lengths(row, "total_input_tokens", "prompts", "--input-len")
    if output.most and mean_length(row, "total_output_tokens") > output.most * (1 + _LENGTH_MARGIN):
        raise _other_lengths(row, "total_output_tokens", "outputs", "--output-len")


def short_output_caveat(row: Document, setup: Setup) -> str | None:
    mean = mean_length(row, "total_output_tokens")
    if setup.output and setup.output.least and mean < setup.output.least * _SHORT_OUTPUT_SHARE:
        return f"Its outputs averaged {mean:,.0f} tokens, though {setup.output.least:,} were asked for."
    return None


def _other_lengths(row: Document, key: str, noun: str, flag: str) -> RefusedError:
    message = f"Its {noun} averaged {mean_length(row, key):,.0f} tokens, which does not fit the length asked for."
    hint = f"Import the results of each length with their own {flag}."
    return RefusedError(row.origin.place((key,)).error("workload-mismatch", message, hint))


def _rate(row: Document) -> float | None:
    """Return the requests sent each second, or None if each was sent as soon as it could be."""
    if row.value.get("ramp_up_strategy"):
        message = "Its request rate was ramped up, so its figures mix many loads."
        hint = "Run the benchmark once for each rate."
        raise RefusedError(row.origin.place(("ramp_up_strategy",)).error("bad-value", message, hint))
    if _is_infinite(row.value.get("request_rate")):
        return None
    rate = finite(row.value.get("request_rate"))
    if rate is None or rate <= 0:
        raise bad_field(row, "request_rate", "a rate above 0, or `inf`")
    return rate


def _process(row: Document) -> str:
    """Name the spacing of requests. vLLM draws it from a gamma distribution, whose shape is `burstiness`."""
    if _is_infinite(row.value.get("burstiness")):
        return "constant"
    shape = number(row, "burstiness") if "burstiness" in row.value else 1
    return "poisson" if shape == 1 else token(f"gamma {shape}")


def _is_infinite(value: object) -> bool:
    return str(value).casefold() in _INFINITE


def _was_streamed(row: Document) -> bool:
    """Neither tool says so. But without streaming, outputs of several tokens have no time between them."""
    return finite(row.value.get("mean_itl_ms")) != 0 or mean_length(row, "total_output_tokens") <= 1


def _lengths(span: Span | None) -> dict[str, Any] | None:
    if not span or span.least is None or span.most is None:
        return None
    if span.least == span.most:
        return {"distribution": "fixed", "mean": span.most}
    return {"distribution": "uniform", "mean": (span.least + span.most) / 2, "maximum": span.most}


def _span_words(span: Span | None, direction: str) -> str | None:
    if not span or span.most is None:
        return None
    if span.least == span.most:
        return f"{span.most} {direction}"
    return f"{span.least} to {span.most} {direction}"
