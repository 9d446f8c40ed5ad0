import json

import pytest

from kernelindex.analysis.models.configuration import parse_configuration
from kernelindex.analysis.models.needs import needs_of
from kernelindex.format.findings import RefusedError
from kernelindex.index.client import name_or_decoder
from tests.analysis.models.samples import DEEPSEEK_V3, GEMMA3_4B, LLAMA_8B, QWEN3_30B

MIXTRAL = LLAMA_8B | {"model_type": "mixtral", "num_local_experts": 8, "num_experts_per_tok": 2, "vocab_size": 32000}
DEEPSEEK_V32 = DEEPSEEK_V3 | {
    "model_type": "deepseek_v32",
    "index_topk": 2048,
    "index_n_heads": 64,
    "index_head_dim": 128,
}


def read(config):
    return parse_configuration(json.dumps(config, indent=1).encode(), "config.json")


def needs(config, gpus=1):
    return {need.role: need for need in needs_of(read(config), gpus)}


def without(config, name):
    return {key: value for key, value in config.items() if key != name}


def weights(config):
    """Count the parameters of the matrices that the needs name."""
    total = 0
    for need in needs(config).values():
        sizes = need.sizes
        if need.computation == "gemm":
            total += need.calls * sizes["n"] * sizes["k"]
        elif need.computation == "moe":
            total += need.calls * 3 * sizes["experts"] * sizes["hidden"] * sizes["intermediate"]
        elif need.computation == "embedding":
            total += sizes["vocab"] * sizes["hidden"]
    return total


@pytest.mark.parametrize(
    ("config", "billions"), [(LLAMA_8B, 8.03), (QWEN3_30B, 30.5), (MIXTRAL, 46.7), (DEEPSEEK_V3, 671)]
)
def test_the_needs_add_up_to_the_size_that_the_model_s_authors_state(config, billions):
    assert weights(config) == pytest.approx(billions * 1e9, rel=0.002)


def test_tensor_parallel_splits_columns_and_rows_and_copies_scarce_kv_heads():
    halves = needs(LLAMA_8B, 2)
    assert halves["QKV projection"].sizes == {"n": 3072, "k": 4096}
    assert halves["Output projection"].sizes == {"n": 4096, "k": 2048}
    assert halves["MLP down projection"].sizes == {"n": 4096, "k": 7168}
    assert halves["RMSNorm"].sizes == {"hidden": 4096}
    assert needs(LLAMA_8B, 16)["Attention, decode"].sizes == {"heads": 2, "kv_heads": 1, "head_dim": 128}
    with pytest.raises(RefusedError, match="3 GPUs cannot share the 32 attention heads"):
        needs(LLAMA_8B, 3)


def test_latent_attention_splits_only_its_heads():
    found = needs(DEEPSEEK_V3, 8)
    assert found["Q and KV down projection"].sizes == {"n": 2112, "k": 7168}
    assert found["Attention, decode"].sizes == {"heads": 16, "latent_dim": 512, "rope_dim": 64}
    assert found["Attention, prefill"].sizes == {"heads": 16, "qk_dim": 192, "value_dim": 128}
    assert (found["MLP activation"].calls, found["Experts"].calls) == (3, 58)
    assert needs(DEEPSEEK_V3 | {"q_lora_rank": None})["Q projection"].sizes == {"n": 128 * 192, "k": 7168}


def test_sparse_attention_has_an_indexer_that_layers_may_share():
    found = needs(DEEPSEEK_V32, 8)
    assert found["Sparse attention"].sizes == {"heads": 16, "latent_dim": 512, "rope_dim": 64, "top_k": 2048}
    assert (found["Indexer Q projection"].sizes, found["Indexer Q projection"].calls) == ({"n": 8192, "k": 1536}, 61)
    shared = DEEPSEEK_V32 | {"model_type": "glm_moe_dsa", "index_topk_freq": 4, "index_skip_topk_offset": 3}
    assert needs(shared)["Indexer K norm"].calls == 17


def test_minimax_normalises_all_heads_as_one_row():
    found = needs(MIXTRAL | {"model_type": "minimax_m2", "use_qk_norm": True})
    assert (found["Key norm"].sizes, "Key head norm" in found) == ({"hidden": 1024}, False)


def test_which_layers_have_experts():
    assert "MLP activation" not in needs(QWEN3_30B)
    assert needs(QWEN3_30B | {"decoder_sparse_step": 2, "mlp_only_layers": [0, 1]})["Experts"].calls == 23
    assert read(without(QWEN3_30B, "num_experts") | {"num_local_experts": 128}) == read(QWEN3_30B)
    llama4 = MIXTRAL | {"model_type": "llama4_text", "interleave_moe_layer_step": 2, "intermediate_size_mlp": 512}
    found = needs(llama4)
    assert (found["MLP activation"].calls, found["MLP activation"].sizes) == (16, {"intermediate": 512})
    assert found["Shared expert activation"].sizes == {"intermediate": 14336}


def test_a_text_config_may_leave_out_sizes_and_the_answer_says_so():
    found = needs(GEMMA3_4B)
    assert found["Attention, decode"].sizes == {"heads": 8, "kv_heads": 4, "head_dim": 256}
    assert (found["MLP activation"].computation, found["Query head norm"].rows_per_token) == ("geglu", 8)
    notes = " ".join(read(GEMMA3_4B).notes)
    assert "num_attention_heads=8" in notes
    assert "window of 1,024" in notes


def test_the_class_stands_in_for_the_type():
    assert read(without(QWEN3_30B, "model_type") | {"architectures": ["Qwen3MoeForCausalLM"]}) == read(QWEN3_30B)


def test_an_early_llama_has_as_many_kv_heads_as_heads():
    assert read(without(LLAMA_8B, "num_key_value_heads")).attention.kv_heads == 32


@pytest.mark.parametrize(
    ("config", "code", "named"),
    [
        ({"model_type": "mamba", "hidden_size": 768}, "unknown-model", '"mamba"'),
        (LLAMA_8B | {"model_type": "qwen3_next"}, "unknown-model", '"qwen3_next"'),
        ({"model_type": "mllama", "text_config": {"model_type": "mllama_text_model"}}, "unknown-model", "mllama"),
        ({"architectures": ["BertModel"]}, "unknown-model", "BertModel"),
        ({"model_type": "other_vl", "text_config": {}}, "unknown-model", "other_vl"),
        (LLAMA_8B | {"num_local_experts": 8}, "unknown-model", "num_local_experts"),
        (LLAMA_8B | {"hidden_act": "relu2"}, "unknown-model", "relu2"),
        (LLAMA_8B | {"layer_types": ["linear_attention"]}, "unknown-model", "linear_attention"),
        (DEEPSEEK_V3 | {"index_topk": 2048}, "unknown-model", "index_topk"),
        (without(LLAMA_8B, "model_type"), "missing-field", "model_type"),
        (without(LLAMA_8B, "hidden_size"), "missing-field", "hidden_size"),
        (without(MIXTRAL, "num_key_value_heads"), "missing-field", "num_key_value_heads"),
        (without(DEEPSEEK_V3, "q_lora_rank"), "missing-field", "q_lora_rank"),
        (LLAMA_8B | {"intermediate_size": [1, 2]}, "wrong-type", "intermediate_size"),
        (LLAMA_8B | {"hidden_size": float("inf")}, "wrong-type", "hidden_size"),
        (LLAMA_8B | {"num_attention_heads": 0}, "bad-value", "num_attention_heads"),
        (LLAMA_8B | {"num_key_value_heads": 5}, "bad-value", "5 key and value heads"),
        ([LLAMA_8B], "wrong-format", "JSON object"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(config, code, named):
    with pytest.raises(RefusedError) as refusal:
        read(config)
    (finding,) = refusal.value.findings
    assert finding.code == code
    assert named in finding.message


def test_a_model_s_folder_with_a_file_saved_on_windows(tmp_path):
    text = json.dumps(LLAMA_8B | {"time_step_limit": float("inf")}, indent=2).replace("\n", "\r\n")
    (tmp_path / "config.json").write_bytes(text.encode("utf-8-sig"))
    assert name_or_decoder(tmp_path) == read(LLAMA_8B)
