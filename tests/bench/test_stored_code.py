import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelindex import RefusedError
from kernelindex.bench.kernels import identify
from kernelindex.bench.source.stored_code import load, obstacles, packages_of
from kernelindex.record import Kernel

USES_A = "def f(x):\n    return a(x)\nkernel = f\n"
# Release 05940d74 wrote both the decorator and the wrapper that it had made.
DECORATED_TWICE = """
def plus(function):
    def wrapper(x):
        return function(x) + 1
    return wrapper
@plus
def f(x):
    return x
function = f
def wrapper(x):
    return function(x) + 1
kernel = wrapper
"""


@pytest.mark.parametrize(
    ("text", "obstacle"),
    [
        ("__global__ void add(float* x) {}", "it is not valid Python"),
        ("def f():\n    nonlocal n\nkernel = f", "it is not valid Python"),
        ("def kernel(x):\n    return x", "it does not end in `kernel = …`, so nothing says how to call it"),
        ("", "it does not end in `kernel = …`, so nothing says how to call it"),
        ("kernel = wrapped(abs, by='torch')", "it uses a wrapper from torch, whose settings are not stored"),
        ("kernel = instance('Config', ...)", "it uses an instance of Config, which cannot be rebuilt"),
        ("class M: ...\nkernel = instance(M, {})", "it uses an instance of M, which cannot be rebuilt"),
        ("kernel = unknown('lib\\x1b.so')", "Python could not show the code of lib?.so"),
        ("a = ['<a path>']\n" + USES_A, "it uses a path, which is not stored"),
        ("a = '<an array of fp32 [2, 3]>'\n" + USES_A, "it uses an array of fp32 [2, 3], whose values are not stored"),
        ("a = [[...]]\n" + USES_A, "it uses a value that is nested too deeply to store"),
        ("a = 1\na = 2\n" + USES_A, "it gives the name a two meanings"),
        ("def kernel(): ...\ndef f(): kernel()\nkernel = f", "it gives the name kernel two meanings"),
        ("def g(): 1\ndef g(): 2\na = [g, g]\n" + USES_A, "it gives the name g two meanings"),
        ("a = inf\n" + USES_A, "it uses inf, which it does not define"),
        ("helpers.f = abs\nkernel = abs", "it uses helpers, which it does not define"),
        ("a = [f]\n" + USES_A, "it uses f before it defines it"),
        ("def f():\n    from . import g\nkernel = f", "it imports from its own package, which is not stored"),
        ("import torch\nkernel = lambda: torch.ops.my.op()", "Python could not show the code of torch.ops.my.op"),
        (
            "N = 2\n# Defaults of f: [1]\ndef f(n=N): ...\nkernel = f",
            "a default argument had another value than N has in the text",
        ),
        (DECORATED_TWICE, "it would apply the decorator plus a second time"),
    ],
)
def test_each_obstacle_is_named(text, obstacle):
    assert obstacles(text.encode()) == [obstacle]


@pytest.mark.parametrize(
    "text",
    [
        "x = '<an array of fp32 [8]>'\ndef f(x):\n    return [x[..., i] for i in (0, 1)]\nkernel = f",
        "a = (lambda x: x[...])\n" + USES_A,
        "a = abs\na = abs\n" + USES_A,
        "def wrapped(x): ...\ndef instance(x): ...\nkernel = lambda x: wrapped(instance(x))",
        "def kernel(x):\n    return kernel(x)\nkernel = kernel",
    ],
)
def test_what_only_looks_like_an_obstacle_is_none(text):
    assert obstacles(text.encode()) == []


@given(st.binary() | st.text("kernel=()[]:.,\n '#\\\0λ").map(str.encode))
def test_any_bytes_can_be_read(code):
    assert obstacles(code + b"\n?")
    assert packages_of(code) == []


@pytest.mark.parametrize("part", [b"(", b"-", b"a.", b"a+", b"lambda:", b"\xff", b"9"])
@pytest.mark.parametrize("count", [900, 100_000])
def test_deep_nesting_is_an_obstacle(part, count):
    assert obstacles(b"kernel = " + part * count + b"a")


def test_packages_are_found_and_nothing_is_run():
    code = b"import os, torch.nn as nn\nopen('ran', 'w')\ndef f():\n    from triton.language import dot\nkernel = f"
    assert (packages_of(code), obstacles(code)) == (["torch", "triton"], [])
    assert not Path("ran").exists()


def test_each_text_is_a_module_of_its_own(tmp_path):
    first, second = (load(b"K = %d\nkernel = lambda: K" % number, tmp_path / "code") for number in (1, 2))
    assert (first(), second()) == (1, 2)
    assert Path(first.__code__.co_filename).read_bytes() == b"K = 1\nkernel = lambda: K"


def test_a_submodule_is_imported(tmp_path, monkeypatch):
    Path("some_library").mkdir()
    Path("some_library/__init__.py").touch()
    Path("some_library/part.py").write_text("ANSWER = 42")
    monkeypatch.syspath_prepend(tmp_path)
    assert load(b"import some_library as lib\nkernel = lambda: lib.part.ANSWER", tmp_path)() == 42
    del sys.modules["some_library"], sys.modules["some_library.part"]


def test_a_revision_replaces_the_version():
    assert identify("add", Kernel(np.add)).revision == {"version": np.__version__}
    assert identify("add", Kernel(np.add, revision="v" * 100)).revision == {"version": "v" * 100}


@pytest.mark.parametrize(("revision", "problem"), [("v" * 101, "101 characters"), (3, "not text"), ("", "empty")])
def test_a_bad_revision_is_refused(revision, problem):
    with pytest.raises(RefusedError, match=problem):
        identify("add", Kernel(np.add, revision=revision))
