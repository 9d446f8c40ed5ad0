"""`bench` on the definitions and solutions of FlashInfer-Bench and SOL-ExecBench."""

import json
import shutil

import pytest

from tests.commands.test_bench_kernelbench import QUICK, rerun_statuses, statuses, write

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")

MATRIX = {"shape": ["M", "N"], "dtype": "float32"}
RETURNING = "def run(X, alpha):\n    return X * alpha, X.relu()\n"
PASSING = "def run(X, alpha, Y, Z):\n    Y.copy_(X * alpha)\n    Z.copy_(X.relu())\n"
DEFINITION = {
    "name": "scale_n16",
    "op_type": "scale",
    "axes": {"M": {"type": "var"}, "N": {"type": "const", "value": 16}},
    "inputs": {"X": MATRIX, "alpha": {"shape": None, "dtype": "float32"}},
    "outputs": {"Y": MATRIX, "Z": MATRIX},
    "reference": "import torch\n" + RETURNING,
}
RANDOM = {"type": "random"}
WORKLOAD = {"uuid": "a", "axes": {"M": 4}, "inputs": {"X": RANDOM, "alpha": {"type": "scalar", "value": 2}}}
CPP = """\
#include <ATen/core/Tensor.h>
#include <torch/csrc/utils/pybind.h>
#include "relu.h"

void run(at::Tensor x, float alpha, at::Tensor y, at::Tensor z) {
  for (long i = 0; i < x.numel(); i++) {
    y.data_ptr<float>()[i] = x.data_ptr<float>()[i] * alpha;
    z.data_ptr<float>()[i] = relu(x.data_ptr<float>()[i]);
  }
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
"""


def solution(name, files, **spec):
    files = {"main.py": files} if isinstance(files, str) else files
    build = {"language": "python", "target_hardware": ["CPU"], "entry_point": f"{next(iter(files))}::run"}
    sources = [{"path": path, "content": text} for path, text in files.items()]
    return {"name": name, "definition": "scale_n16", "author": "ada", "spec": build | spec, "sources": sources}


def returning(name, files, **spec):
    return solution(name, files, destination_passing_style=False, **spec)


def write_solutions(folder, *solutions):
    return write(folder, {f"{one['name']}.json": json.dumps(one, indent=1) for one in solutions})


def write_problem(folder, definition=DEFINITION, workloads=(WORKLOAD,)):
    """In SOL-ExecBench's layout."""
    lines = "".join(json.dumps(one) + "\n" for one in workloads)
    write(folder, {"definition.json": json.dumps(definition, indent=1), "workload.jsonl": lines})
    return folder


def with_input(name, **described):
    return WORKLOAD | {"inputs": WORKLOAD["inputs"] | {name: described}}


def run_of(done, kernel):
    return next(result["run"] for result in done["results"] if result["kernel"] == kernel)


def test_each_style_of_solution_is_checked(registry, tmp_path):
    package = {
        "ops/main.py": "from . import scale\nfrom .entry import relu\nrun = lambda x, a: (scale(x, a), relu(x))\n",
        "ops/__init__.py": "def scale(x, a):\n    return x * a\n",
        "ops/entry.py": "from torch import relu\n",
    }
    beside = solution("beside", {"beside.py": ""})
    write(tmp_path, {"beside.py": PASSING})
    kernels = write_solutions(
        tmp_path,
        returning("returning", RETURNING),
        solution("passing", {"src/main.py": PASSING}),
        returning("by_name", "def run(X, alpha):\n    return {'Z': X.relu(), 'Y': X * alpha}\n"),
        returning("package", package),
        beside,
        returning("swapped", "def run(X, alpha):\n    return X.relu(), X * alpha\n"),
        solution("half_written", "def run(X, alpha, Y, Z):\n    Y.copy_(X * alpha)\n"),
        returning("misnamed", "def forward(X, alpha): ...\n"),
    )
    kernels += write(tmp_path, {"plain.py": PASSING.replace("run", "kernel")})
    done = registry.do("bench", write_problem(tmp_path / "scale"), *kernels, *QUICK)
    right = dict.fromkeys(("reference", "returning", "passing", "by_name", "package", "beside", "plain"), "passed")
    wrong = {"swapped": "incorrect_numerical", "half_written": "incorrect_numerical", "misnamed": "compile_error"}
    assert statuses(done) == right | wrong
    assert str(tmp_path / "beside.py") in done["files"]
    assert registry.check().exit_code == 0
    assert rerun_statuses(registry, run_of(done, "package"), tmp_path) == ["passed", "passed"]


def test_each_kind_of_input_reaches_the_kernel(registry, tmp_path):
    make = "def make(sizes, device):\n    return {'X': torch.rand(sizes['M'], sizes['N']) + 7, 'alpha': 7.0}\n"
    definition = DEFINITION | {"custom_inputs_entrypoint": "make", "reference": DEFINITION["reference"] + make}
    (tmp_path / "blob").mkdir()
    safetensors.save_file({"x": torch.arange(48.0).reshape(3, 16) + 7}, tmp_path / "blob" / "x.safetensors")
    workloads = [
        WORKLOAD,
        with_input("alpha", type="scalar", value=7),
        with_input("X", type="safetensors", path="./blob/x.safetensors", tensor_key="x") | {"axes": {"M": 3}},
        {"axes": {"M": 2}, "inputs": {"X": {"type": "custom"}, "alpha": {"type": "custom"}}},
        {"axes": {"M": 5}, "inputs": {"X": RANDOM, "alpha": RANDOM}},
    ]
    says = "def run(X, alpha):\n    assert type(alpha) is float\n"
    says += "    assert alpha != 7 and X.min() != 7, f'{alpha} and {X.min() >= 7}'\n    return X * alpha, X.relu()\n"
    kernels = write_solutions(tmp_path, returning("says", says))
    done = registry.do("bench", write_problem(tmp_path / "scale", definition, workloads), *kernels, *QUICK)
    results = {one["case"]: one for one in done["results"] if one["kernel"] == "says"}
    assert {case: result.get("problem") for case, result in results.items()} == {
        "m=4": None,
        "m=4 #2": "AssertionError: 7.0 and False",
        "m=3 inputs a": "AssertionError: 2.0 and True",
        "m=2": "AssertionError: 7.0 and True",
        "m=5": None,
    }
    assert str(tmp_path / "blob" / "x.safetensors") in done["files"]
    assert registry.check().exit_code == 0

    # The registry alone can make them all again.
    shutil.rmtree(tmp_path / "blob")
    raced = registry.do("bench", "scale-n16", "--size", "m=2,3", "--run-code", *QUICK)
    problems = {result.get("problem") for result in raced["results"]}
    assert problems == {None, "AssertionError: 2.0 and True", "AssertionError: 7.0 and True"}


def test_a_workload_s_share_of_matches_admits_no_nan_and_nothing_above_its_cap(registry, tmp_path):
    def one_value(name, change):
        return returning(name, f"def run(X, alpha):\n    Y = X * alpha\n    Y[0, 0] {change}\n    return Y, X.relu()\n")

    solutions = one_value("near", "+= 0.5"), one_value("far", "+= 2"), one_value("nan", "= float('nan')")
    workload = WORKLOAD | {"axes": {"M": 16}, "tolerance": {"max_atol": 1e-3, "max_error_cap": 1}}
    problem = write_problem(tmp_path / "scale", workloads=[workload])
    done = registry.do("bench", problem, *write_solutions(tmp_path, *solutions), *QUICK)
    assert [result["status"] == "passed" for result in done["results"]] == [True, True, False, False]
    assert done["findings"] == []


def test_an_imported_solution_is_rerun_and_raced(registry, tmp_path):
    evaluation = {
        "status": "PASSED",
        "environment": {"hardware": "NVIDIA H100 80GB HBM3", "libs": {}},
        "timestamp": "2026-03-17T14:19:52",
        "correctness": {"max_relative_error": 0, "max_absolute_error": 0},
        "performance": {"latency_ms": 0.1, "reference_latency_ms": 0.2, "speedup_factor": 2},
    }
    listed = {"definition": "scale_n16", "workload": WORKLOAD, "solution": None, "evaluation": None}
    traces = [listed | {"solution": name, "evaluation": evaluation} for name in ("passing", "returning")]
    data_set = tmp_path / "data"
    files = {
        "definitions/scale/scale_n16.json": json.dumps(DEFINITION),
        "workloads/scale/scale_n16.jsonl": json.dumps(listed) + "\n",
        "traces/scale/scale_n16.jsonl": "".join(json.dumps(trace) + "\n" for trace in traces),
    }
    definition, _, _ = write(data_set, files)
    helped = {"main.py": "from helper import run\n", "helper.py": PASSING}
    write_solutions(data_set / "solutions" / "scale", solution("passing", helped), returning("returning", RETURNING))
    assert registry.do("import", "flashinfer", data_set, "--with-source").exit_code == 0

    (run,) = (registry.root / "registry").rglob("runs/passing*")
    assert rerun_statuses(registry, run.stem[-12:], tmp_path)[-1] == "passed"
    mine = write(tmp_path, {"mine.py": RETURNING.replace("run", "kernel")})
    raced = statuses(registry.do("bench", "scale-n16", *mine, "--run-code", *QUICK))
    names = ("reference", "mine", "passing", "returning")
    assert {name.split()[0]: status for name, status in raced.items()} == dict.fromkeys(names, "passed")

    # The definition's file is the same operation, with the same workload.
    done = registry.do("bench", definition, *mine, *QUICK)
    assert statuses(done) == {"reference": "passed", "mine": "passed"}
    assert len(list((registry.root / "registry").rglob("workloads/*"))) == 1


def test_a_solution_in_cpp_is_compiled_with_its_flags(registry, tmp_path):
    if not (shutil.which("c++") and shutil.which("ninja")):
        pytest.skip("needs a C++ compiler and ninja")
    files = {"main.cpp": CPP, "relu.h": "inline float relu(float x) { return x > FLOOR ? x : FLOOR; }\n"}
    flags = {"cflags": ["-O0", "-DFLOOR=0"]}
    kernels = write_solutions(tmp_path, solution("loop", files, language="cpp", binding="torch", compile_options=flags))
    done = registry.do("bench", write_problem(tmp_path / "scale"), *kernels, *QUICK)
    assert statuses(done) == {"reference": "passed", "loop": "passed"}


def assert_refused(done, file, words):
    assert done.exit_code != 0
    assert done.only["path"].endswith(file)
    assert words in done.only["message"]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (solution("bad", {"main.cpp": CPP}, language="cpp"), 'binding "tvm-ffi" is not supported'),
        (solution("bad", {"main.cu": CPP}, language="cuda", binding="jax"), 'binding "jax" is not supported'),
        (solution("bad", {"main.cpp": "int x;"}, language="cpp", binding="torch"), "not bound to PyTorch"),
        (solution("bad", PASSING, entry_point="main.py"), "names no function"),
        (solution("bad", PASSING, entry_point="other.py::run"), "names no function"),
        (solution("bad", PASSING, destination_passing_style="no"), "not true or false"),
        (solution("bad", PASSING, compile_options=["-O3"]), "not a mapping"),
        (solution("bad", PASSING, compile_options={"cflags": [3]}), "not text"),
        (solution("bad", {"main.py": PASSING, "../other.py": "pass"}), "outside its folder"),
    ],
)
def test_a_bad_solution_is_refused(registry, tmp_path, bad, words):
    done = registry.do("bench", write_problem(tmp_path / "scale"), *write_solutions(tmp_path, bad))
    assert_refused(done, "bad.json", words)
    assert done.only["line"] > 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"reference": "import torch\ndef run(:\n"}, "Line 2 of the reference"),
        ({"reference": "# omitted\n"}, 'no function "run"'),
        ({"custom_inputs_entrypoint": "make"}, 'no function "make"'),
        ({"inputs": []}, "not a mapping"),
    ],
)
def test_a_bad_definition_is_refused(registry, tmp_path, change, words):
    done = registry.do("bench", write_problem(tmp_path / "scale", DEFINITION | change))
    assert_refused(done, "definition.json", words)
    assert done.only["line"] > 1


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ([1], "no `axes`"),
        (WORKLOAD | {"axes": {}}, "no size for the axis"),
        (WORKLOAD | {"axes": {"M": 1, "N": 3}}, "makes it 16"),
        (WORKLOAD | {"tolerance": {"max_atol": "small"}}, "not a number"),
        (with_input("x", type="random"), 'no input "x"'),
        (with_input("X", type="zeros"), 'the type "zeros"'),
        (with_input("X", type="scalar", value=1), "is a tensor"),
        (with_input("alpha", type="scalar", value="two"), 'is "two"'),
        (with_input("X", type="safetensors", path="absent", tensor_key="x"), "no file"),
        (with_input("X", type="safetensors", path="definition.json", tensor_key="x"), "no safetensors file"),
        (with_input("X", type="safetensors", path="blob", tensor_key="y"), 'no tensor "y"'),
        (with_input("X", type="safetensors", path="blob", tensor_key="x"), "is int32 [4, 16], but the input is fp32"),
    ],
)
def test_a_bad_workload_is_refused_at_its_line(registry, tmp_path, bad, words):
    folder = write_problem(tmp_path / "scale", workloads=[WORKLOAD, bad])
    safetensors.save_file({"x": torch.zeros(4, 16, dtype=torch.int32)}, folder / "blob")
    done = registry.do("bench", folder)
    assert_refused(done, "workload.jsonl", words)
    assert done.only["line"] == 2


@pytest.mark.parametrize("file", ["definition.json", "workload.jsonl", "mine.json"])
def test_broken_json_is_refused(registry, tmp_path, file):
    folder = write_problem(tmp_path / "scale")
    kernels = write_solutions(folder, solution("mine", PASSING))
    (folder / file).write_text('{"name": }\n')
    done = registry.do("bench", folder, *kernels)
    assert (done.only["path"], done.only["code"], done.only["column"]) == (str(folder / file), "syntax", 10)
