import functools
import importlib
from pathlib import Path

import numpy as np
import pytest

from kernelindex.bench.source.capture import capture

HELPERS = "SCALE = {scale}\nTOKEN = 'secret'\ndef twice(x):\n    return x * SCALE\ndef unused():\n    return TOKEN\n"
KERNELS = """\
import functools
import numpy as np
import {helpers} as helpers
from packaging import version

DATA = "/home/someone/weights.npy"
x = "a global that a parameter hides"

def logged(function):
    @functools.wraps(function)
    def wrapper(x):
        return function(x)
    return wrapper

@logged
def inner(x):
    return helpers.twice(x)

class Model:
    def __init__(self, bias):
        self.bias, self.weights, self.path = bias, np.ones(3), DATA
    def __call__(self, x):
        return np.abs(inner(x)) + self.bias + len(version.__name__)
"""


@pytest.fixture
def modules(monkeypatch, request):
    monkeypatch.syspath_prepend(".")

    def written(tag, scale=2):
        name = f"{request.node.name[-20:]}_{tag}"
        Path(f"helpers_{name}.py").write_text(HELPERS.format(scale=scale))
        Path(f"kernels_{name}.py").write_text(KERNELS.format(helpers=f"helpers_{name}"))
        importlib.invalidate_caches()
        return importlib.import_module(f"kernels_{name}")

    return written


def test_all_that_a_kernel_uses_is_taken_and_nothing_else(modules):
    found = capture(modules("a").Model(0.5))
    for part in (
        "SCALE = 2",
        "def twice",
        "def logged",
        "def inner",
        "class Model",
        "'bias': 0.5",
        "import numpy as np",
    ):
        assert part in found.text
    assert not [part for part in ("secret", "unused", "someone", "hides") if part in found.text]
    assert (found.gaps, found.library, found.packages) == ((), None, ("numpy", "packaging"))


def test_it_depends_on_what_the_code_uses_and_not_on_where_it_is(modules):
    same, moved, changed = (capture(one.inner).text for one in (modules("a"), modules("b"), modules("c", scale=3)))
    assert same == moved != changed


def test_a_default_argument_counts_by_its_value():
    first, second = (lambda x, k=k: x * k for k in (1, 2))
    assert capture(first).text != capture(second).text


@pytest.mark.parametrize(
    ("function", "entry"),
    [
        (np.add, "numpy.add"),
        (np.linalg.norm, "numpy.linalg.norm"),
        (np.ndarray.sum, "numpy.ndarray.sum"),
        (functools.partial(np.sum, axis=1), "functools.partial(numpy.sum, axis=1)"),
    ],
)
def test_a_library_s_function_is_named(function, entry):
    assert (capture(function).text.splitlines()[-1], capture(function).library) == (f"kernel = {entry}", "numpy")


def test_code_with_no_file_is_told_apart_but_is_no_source():
    first, second = (capture(eval(f"lambda x: x + {number}")) for number in (1, 2))
    assert (first.text != second.text, first.gaps) == (True, ("<lambda>",))
