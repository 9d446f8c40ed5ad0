"""`import PATH`, with no source named."""

import json
import re
import shlex
from pathlib import Path

import pytest

from kernelindex.format.findings import RefusedError
from kernelindex.importers import picking
from kernelindex.importers.picking import pick_source
from tests.builders import cli, real_data
from tests.importers import samples
from tests.importers.samples import TABLE_FLAGS, write

NVBENCH_CSV = "Benchmark,Device,Device Name,N,Skipped,Samples,GPU Time (sec)\ncopy,0,NVIDIA L4,8,No,100,0.5\n"
NSYS = "Time (%),Total Time (ns),Instances,Avg (ns),Name\n60.0,600,3,200.0,copy\n"


@pytest.mark.parametrize(
    ("source", "content"),
    [
        ("table", "<p>Logo</p>\n\n" + "Words.\n" * 99 + "| N | Ours |\n|---|--:|\n| **8** | **1 ms** |\n"),
        ("table", "softmax:\n        N  Ours\n0  1024.0   1.5\n"),
        ("table", "(M, N);eager-latency\n(8, 8);2.5\n"),
        ("table", "   N    Ours\n1024     1.5\n2048     2.5\n"),
        ("rocblas", "T,N,0,1,32,64,128,bf16_r,bf16_r,1500,40,7,gfx942\n" * 2),
        ("cutlass", 'tag;"Problem";"Provider";"OperationKind";"Operation"\n'),
        ("rocblas", "Query device success\ntransA,M,rocblas-Gflops,us\nN, 8, 1.5, 2\n"),
        ("rocblas", "[0]:transA,m,hipblaslt-Gflops,hipblaslt-GB/s,us\n"),
        ("ncu", "step,1\n" * 20_000 + '"ID","Process ID","Process Name","Host Name","Kernel Name"\n'),
        ("kernelindex", b"\x28\xb5\x2f\xfd"),
        ("gpumode", "a warning, 1\nanother, 2\nbenchmark-count: 1\n".encode("utf-16")),
        ("google-benchmark", samples.google_benchmark(samples.google_record(), sm_version="90")),
        ("pytest-benchmark", samples.pytest_benchmark(samples.pytest_test(params={"compiled": True}))),
        ("vllm", {"num_prompts": 8, "mean_ttft_ms": 1}),
        ("sglang", {"total_output_tokens_retokenized": 8, "mean_ttft_ms": 1}),
        ("mlperf", [{"Submitter": "x", "a#": 8}]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_the_content_picks_the_source_whatever_the_name(source, content):
    assert pick_source(write(Path("results.dat"), content)).format.source == source


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        ("cutlass", "cutlass-profiler/*/*.csv"),
        ("rocblas", "rocblas-bench/*/*.csv"),
        ("rocblas", "hipblaslt-bench/*/*.txt"),
        ("ncu", "ncu-csv/*"),
        ("flashinfer", "flashinfer-trace/*"),
        ("liger", "liger-csv/*/*.csv"),
        ("nvbench", "nvbench/*"),
        ("table", "triton-perf-report/**/*.csv"),
        ("kernelbench", "kernelbench-baseline/*"),
        ("kernelbench", "kernelbench-eval/*/*/"),
        ("vllm", "vllm-serve/*/*.json"),
        ("mlperf", "mlperf-inference/*/*.json"),
    ],
)
def test_real_inputs(source, pattern):
    folder, _, below = pattern.partition("/")
    assert {pick_source(path).format.source for path in real_data(folder).glob(below)} == {source}


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (NSYS, "import ncu"),
        (NVBENCH_CSV, "--json"),
        (NVBENCH_CSV.replace(",", ";"), "--json"),
        ("name,iterations,real_time,cpu_time,time_unit\nK/8,10,1.5,1.5,ns\n", "--benchmark_out"),
        ("| N | Samples | CPU Time | Noise | GPU Time |\n|---|---|---|---|---|\n", "--json"),
        (b"NVR\x00\x01\x02", "ncu --import"),
        ("==PROF== Connected\n  Duration   us   12.5\n  Cycles   cycle   9\n", "ncu --csv"),
        ({"tritonbench_gemm_fwd[x_8-ours]_latency": 1}, "--csv"),
        (b"PK\x03\x04", "Save the sheet as CSV"),
        ("apiVersion: x\n", "kernelindex add"),
        ("Nothing to see.\n", "Name its source"),
        ("", "Save the results again"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_what_no_source_reads_is_told_what_to_do(registry, content, advice):
    result = registry.do("import", write(Path("results.csv"), content), *TABLE_FLAGS)
    assert (result.exit_code, advice in result.only["hint"]) == (1, True)


@pytest.mark.parametrize("content", [NSYS, NVBENCH_CSV])
def test_a_summary_is_no_table_even_on_the_user_s_word(registry, content):
    result = registry.do("import", "table", write(Path("results.csv"), content), *TABLE_FLAGS, "--unit", "ms")
    assert result.only["code"] == "wrong-format"


def test_a_page_may_quote_what_is_not_read():
    page = write(Path("README.md"), "```\napiVersion: v1\n```\n\n| N | Ours (ms) |\n|---|---|\n| 8 | 1 |\n")
    assert pick_source(page).format.source == "table"


def test_folders(monkeypatch):
    assert pick_source(samples.problems(Path("clone"), 1)).format.source == "kernelbench"
    table = write(Path("plots/softmax.csv"), samples.TABLE)
    write(Path("plots/softmax.png"), b"\x89PNG")
    write(Path("plots/.old/softmax.csv"), samples.TABLE)
    assert pick_source(Path("plots")).path == table
    write(Path("plots/more/my table.csv"), samples.TABLE)
    with pytest.raises(RefusedError, match=r"several files of results: softmax\.csv and more/my table\.csv"):
        pick_source(Path("plots"))
    monkeypatch.setattr(picking, "MAX_FILES", 2)
    with pytest.raises(RefusedError, match="The first 2 files"):
        pick_source(Path("plots"))


def test_one_message_asks_for_everything_and_its_command_works(registry):
    file = write(Path("my results; $(x).txt"), samples.key_value_lines(samples.gpumode({})))
    asked = cli("import", file, "--root", registry.root)
    assert (asked.exit_code, "its source is `gpumode`" in asked.stdout) == (2, True)
    _, *command = shlex.split(asked.stderr.partition("and run: ")[2])
    assert command[:4] == ["import", str(file), "--root", str(registry.root)]
    assert command[4::2] == ["--gpu", "--observed-at", "--project", "--revision", "--benchmark"]
    assert "only marks where the value goes" in cli(*command).stderr
    command[5::2] = ["L4", "2026-01-02", "demo", "1.0", "vectoradd"]
    assert "1 added" in cli(*command).stdout


def test_each_missing_flag_is_reported_once(registry):
    file = write(Path("t.csv"), samples.TABLE)
    asked = cli("import", file, "--unit", "ms", "--project", "p", "--revision", "1", "--root", registry.root)
    errors = [line for line in asked.stderr.splitlines() if line.endswith("[missing-flag]")]
    assert [re.findall("--[a-z-]+", line) for line in errors] == [["--gpu"], ["--observed-at"]]
    assert asked.stderr.rstrip().endswith("--gpu NAME --observed-at DATE")


def test_kernelbench_s_results_ask_for_the_clone_with_the_rest(registry):
    file = write(Path("run/eval_results.json"), {"1": [samples.evaluated(1)]})
    hint = registry.do("import", file.parent)["findings"][-1]["hint"]
    assert hint.endswith("--checkout DIR --observed-at DATE --level LEVEL --model NAME")
    rest = registry.do("import", file, "--observed-at", "2025-06-01", "--level", 1, "--model", "m")
    assert (rest.exit_code, rest["findings"][-1]["hint"].endswith("json --checkout DIR")) == (2, True)


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("eval_results.json", {"1": [samples.evaluated(None, hardware="AMD GPU")]}, "--level LEVEL --model NAME"),
        ("baseline_time_torch.json", {"level1": {"1_Op1.py": samples.timed(1, "AMD GPU")}}, "--precision PRECISION"),
    ],
)
def test_kernelbench_s_results_ask_for_the_gpu_with_the_rest(registry, name, content, flags):
    hint = registry.do("import", write(Path(name), content))["findings"][-1]["hint"]
    assert hint.endswith(f"--checkout DIR --gpu NAME --observed-at DATE {flags}")


def test_each_command_for_an_ambiguous_table_has_its_choice_and_the_missing_flags(registry):
    file = write(Path("page.md"), "| N | A (ms) |\n|-|-|\n| 8 | 0.5 |\n\nThen:\n\n| N | B (ms) |\n|-|-|\n| 8 | 0.7 |\n")
    question, *lacking = registry.do("import", file)["findings"]
    assert "kernelindex import" not in str(lacking)
    commands = re.findall("`kernelindex (.*?)`", question["hint"])
    assert len(commands) == 2
    values = {"NAME": "L4", "DATE": "2026-01-02", "TEXT": "1.0"}
    for command in map(shlex.split, commands):
        assert "only marks where the value goes" in cli(*command).stdout
        filled_in = cli(*(values.get(word, word) for word in command))
        assert json.loads(filled_in.stdout)["rows"]["added"] == 1


def test_a_registry_s_own_gpu_is_in_the_table(registry):
    command = (
        "import",
        write(Path("t.csv"), samples.TABLE),
        *samples.OWN,
        "--unit",
        "ms",
        "--gpu",
        "X100",
        "--dry-run",
    )
    assert "not in the table of GPUs" in str(registry.do(*command)["notes"])
    own_gpu = "{vendor: nvidia, family: X100, architecture: sm_100}"
    registry.write("registry.yaml", f"formatVersion: 1\ngpus: [{own_gpu}]\n")
    assert "not in the table of GPUs" not in str(registry.do(*command)["notes"])


def test_mistakes_on_the_command_line(registry):
    file = write(Path("t.csv"), samples.TABLE)
    assert "Did you mean `google-benchmark`?" in cli("import", "google_benchmark", file).stderr
    assert "Use one of: " in cli("import", "zzz").stderr
    assert "one file at a time" in cli("import", file, write(Path("u.csv"), samples.TABLE)).stderr
    assert registry.do("import", "missing.csv").only["message"] == "There is no such file or folder."
    assert "--unit" in cli("import", file, "--help").stdout


def test_a_path_may_have_the_name_of_a_source(registry):
    folder = samples.trace_folder(Path("flashinfer"), samples.trace())
    assert registry.do("import", folder)["rows"]["added"] == 1
    assert registry.do("import", "flashinfer", folder)["rows"]["present"] == 1
