import pytest

from kernelindex.analysis.classification import classify, common_sizes
from kernelindex.format.computations import computation_table
from kernelindex.format.names import squashed
from kernelindex.format.published.index import Operation, Workload
from tests.builders import operation


def classed(title, family="other", axes=(), label=None, name="unnamed"):
    return classify(Operation("", name, title, family, {}), axes, label)


def summary(found):
    if found is None:
        return None
    return " ".join([found.slug, *(["fused"] if found.fused else []), *found.fused_with])


@pytest.mark.parametrize(
    ("title", "family", "expected"),
    [
        ("RMSNorm", "rmsnorm", "rmsnorm"),
        ("fused_add_rmsnorm_h4096", "rmsnorm", "rmsnorm fused"),
        ("fused_moe · forward · bf16", "opaque", "moe"),
        ("fused-softmax", "opaque", "softmax"),
        ("fused_linear_cross_entropy", "opaque", "cross-entropy fused gemm"),
        ("CrossEntropyLoss", "cross-entropy", "cross-entropy"),
        ("Matmul GELU Softmax", "gemm", "gemm fused softmax gelu"),
        ("Conv2d Subtract Subtract", "conv", "conv2d fused"),
        ("geglu · forward · hidden_act=gelu_pytorch_tanh", "opaque", "geglu"),
        ("dsa_topk_indexer_fp8_h64_d128_topk2048", "dsa-paged", "attention-indexer"),
        ("dsa_sparse_attention_h16_topk2048", "dsa-paged", "sparse-attention"),
        ("ScaledDotProductAttention", "attention", "attention"),
        ("ampere_sgemm_128x64_nn", "opaque", "gemm"),
        ("MinGPTNewGelu", "activation", "gelu"),
        ("UNetSoftmax", "model", "model fused softmax"),
        # The title knows better than the family, which a digest has frozen.
        ("Matrix scalar multiplication", "gemm", "elementwise"),
        ("Max Pooling 1D", "reduction", "max-pooling"),
        ("My first kernel", "softmax", "softmax"),
        ("sum", "opaque", "reduction"),
        # These only sound like a computation.
        ("attention_mask_preparation", "attention", None),
        ("moe_align_block_size", "opaque", None),
        ("rope_inverse_frequency", "opaque", None),
        ("linear_interpolation", "other", None),
        ("type_conversion", "opaque", None),
        ("sparsemax", "opaque", None),
        ("max_flow", "opaque", None),
        ("selective_scan", "opaque", None),
        ("卷积", "other", None),
    ],
)
def test_what_a_name_computes(title, family, expected):
    assert summary(classed(title, family)) == expected


def test_an_opaque_operation_is_not_classed_by_its_suite():
    assert classed("warmup", "opaque", name="flash-attention-warmup") is None


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("rmsnorm", "forward"),
        ("rmsnorm-bwd-speed", "backward"),
        ("rmsnorm_fwd_bwd", "full"),
        ("kto_loss · full · mode=forward", "full"),
        ("full_attention", "forward"),
        ("feed_forward_backward", "backward"),
    ],
)
def test_its_pass(title, expected):
    assert classed(title).pass_ == expected


@pytest.mark.parametrize(
    ("title", "sizes", "expected"),
    [
        ("rmsnorm", {"batch_size": 8, "hidden_size": 64}, {"tokens": 8, "hidden": 64}),
        ("rms_norm", {"s": 8, "b": 2, "h": 64}, {"tokens": 16, "hidden": 64}),
        ("layer_norm", {"m": 8, "n": 64}, {"tokens": 8, "hidden": 64}),
        ("softmax", {"n": 8, "d": 64}, {"tokens": 8, "hidden": 64}),
        ("softmax", {"n": 8, "c": 3, "h": 64, "w": 64}, {}),
        ("rmsnorm", {"batch_size": 8, "frames": 3, "hidden_size": 64}, {"hidden": 64}),
        ("Square matrix multiplication", {"n": 8}, {"m": 8, "n": 8, "k": 8}),
        ("Tall skinny matrix multiplication", {"m": 64, "n": 8}, {"m": 64, "n": 64, "k": 8}),
        ("3D tensor matrix multiplication", {"n": 2, "m": 4, "k": 8, "l": 16}, {}),
        ("gqa_decode", {"batch_size": 8, "num_qo_heads": 32}, {"batch": 8, "tokens": 8, "heads": 32}),
    ],
)
def test_its_sizes_under_the_common_names(title, sizes, expected):
    summary = Operation("", "", title, "opaque", {}, computation=classed(title, axes=sizes))
    assert common_sizes(summary, Workload("", "", "", "WorkloadCase", sizes, (), "")) == expected


def test_a_gated_activation_with_both_widths_is_a_whole_mlp():
    assert classed("swiglu", axes=["t", "hidden_size", "intermediate_size"]).fused
    assert not classed("swiglu", axes=["t", "intermediate_size"]).fused


def test_a_label_overrules_the_name():
    found = classed("softmax", axes=["a", "b", "c"], label="RMS_Norm fused backward hidden=c tokens=a*b")
    assert (summary(found), found.pass_) == ("rmsnorm fused", "backward")
    assert found.axes == {"hidden": ("c",), "tokens": ("a", "b")}
    assert classed("softmax", label="none") is None


def labelled(label):
    document = operation()
    document["metadata"]["labels"] = {"computation": label}
    return document


@pytest.mark.parametrize(
    ("label", "hint"),
    [
        ("rmsnrom", "Did you mean `rmsnorm`?"),
        ("rmsnorm hidden=widht", "Did you mean `width`?"),
        ("rmsnorm fast", "Use any of: plain, fused, forward, backward, full, hidden=AXIS, tokens=AXIS."),
    ],
)
def test_a_label_that_cannot_be_read_is_ignored_with_a_warning(registry, label, hint):
    finding = registry.add(labelled(label)).only
    assert (finding["code"], finding["severity"], finding["hint"]) == ("unusable-label", "warning", hint)
    assert classed("softmax", axes=["rows", "width"], label=label).slug == "softmax"


def test_a_changed_label_is_reported_by_the_gate_and_then_published(published):
    (file,) = published.root.glob("registry/operations/*/operation.yaml")
    published.edit(file, "  name: scale\n", "  name: scale\n  labels: {computation: rmsnorm}\n")
    checked = published.check()
    assert checked.outcome[0] == "review"
    assert "rmsnorm" in str(checked["publishedChanges"])
    index = published.build("--no-site")
    assert index["groups"][0]["operation"]["computation"]["axes"] == {"hidden": ["width"], "tokens": ["rows"]}
    assert [one["title"] for one in index["computations"]] == ["Normalisation", "RMSNorm"]


def test_the_table_is_consistent():
    rows = computation_table().rows
    small_steps = {word for row in rows.values() for word in row.alone}
    owners = {}
    for row in rows.values():
        assert row.kind_of is None or row.kind_of in rows
        assert set(row.includes) <= rows.keys() | small_steps
        assert set(row.axes.values()) <= computation_table().spellings.keys()
        assert {row.main_axis, *row.fused_if} - {None} <= row.axes.keys()
        for phrase in (*row.synonyms, *row.names):
            assert owners.setdefault(squashed(phrase), row.slug) == row.slug, phrase
