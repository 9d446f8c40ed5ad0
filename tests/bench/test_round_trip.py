"""Captured text, run as a new module, gives the function that was captured."""

import functools
import os
import subprocess
import sys

import numpy as np
import pytest

from kernelindex.bench.source.capture import capture
from kernelindex.bench.source.stored_code import obstacles
from tests.bench.programs import program, reloaded, stored

HELPERS = """
K = 100
CACHE = {}
def max(a, b):
    return -1
def scale(x):
    return x * K + max(1, 2)
def remember(x):
    CACHE["last"] = x
"""

# Each defines `f`, which takes a number.
PROGRAMS = {
    "two closures": """
        def make(k):
            def times(x):
                return x * k
            return times
        double, triple = make(2), make(3)
        def f(x):
            return double(x), triple(x)
    """,
    "closures in a list": """
        def make(k):
            return lambda x: ("é", x * k, f"{k}", [k for k in range(2)], dict(k=k))
        steps = [make(2), make(3)]
        f = lambda x: [step(x) for step in steps]
    """,
    "a closure and a global": """
        k = 5
        def g(x):
            return x + k
        def make(k):
            return lambda x: g(x) * k
        f = make(7)
    """,
    "two counters": """
        def make():
            count = 0
            def read():
                return count
            def bump():
                nonlocal count
                count += 1
            return read, bump
        (read_a, up_a), (read_b, up_b) = make(), make()
        def f(x):
            up_a(), up_a(), up_b()
            return read_a(), read_b()
    """,
    "a global counter": """
        calls = 10
        def f(x):
            global calls
            calls += 1
            return calls
    """,
    "defaults from a loop": """
        every = []
        for k in (1, 2, 3):
            def g(x, k=k, *, twice=k * 2):
                return x * k + twice
            every.append(g)
        f = lambda x: [one(x) for one in every]
    """,
    "a default whose name changed": """
        N = 1
        def f(x, n=N):
            return x, n, N
        N = 2
    """,
    "a default from a factory": """
        def make(size, step):
            def f(x, size=size + 1, step=step):
                return step(x) * size
            return f
        f = make(4, abs)
    """,
    "a decorator": """
        import functools
        def plus(n):
            def decorate(function):
                @functools.wraps(function)
                def wrapper(x):
                    return function(x) + n
                return wrapper
            return decorate
        @plus(1)
        @plus(10)
        def g(x):
            return x
        more, bare = plus(100)(g), g.__wrapped__.__wrapped__
        def f(x):
            return g(x), more(x), bare(x)
    """,
    "a decorator without wraps": """
        def doubled(function):
            return lambda x: 2 * function(x)
        @doubled
        def f(x):
            return x + 1
    """,
    "a decorator that is a class": """
        class Doubled:
            def __init__(self, fn):
                self.fn = fn
            def __call__(self, x):
                return 2 * self.fn(x)
        @Doubled
        def g(x):
            return x + 1
        f = Doubled(g)
    """,
    "a decorator that fills a table": """
        STEPS = []
        def register(function):
            STEPS.append(function)
            return function
        @register
        def g(x):
            return x + 1
        def f(x):
            return [step(x) for step in STEPS]
    """,
    "a cache": """
        import functools
        @functools.cache
        def g(x):
            return 1 if x < 2 else x * g(x - 1)
        f = functools.lru_cache(maxsize=3)(g)
    """,
    "a partial and a method": """
        import functools
        class Scale:
            __slots__ = ("k",)
            def __init__(self, k):
                self.k = k + 1
            def apply(self, x, more):
                return x * self.k + more
        f = functools.partial(Scale(2).apply, more=0.5)
    """,
    "one instance in two places": """
        class Box:
            value = 0
        box = Box()
        boxes = [box]
        def f(x):
            box.value += x
            return boxes[0].value
    """,
    "classes from a factory": """
        def make(base, size):
            class Made(base):
                SIZE = size
                def __call__(self, x, step=size):
                    return x * self.SIZE + step + super().offset()
            return Made()
        class Base:
            OFFSET = 1
            def offset(self):
                return self.OFFSET
        Base.OFFSET = 9
        a, b = make(Base, 2), make(Base, 3)
        f = lambda x: (a(x), b(x))
    """,
    "a class that is defined again": """
        class Op:
            def __call__(self, x):
                return 1
        class Op:
            def __call__(self, x):
                return 2
        f = Op()
    """,
    "records": """
        import collections, dataclasses, enum, fractions, types, typing
        class Mode(enum.Enum):
            FAST = enum.auto()
        class Tile(typing.NamedTuple):
            rows: int = 4
        @dataclasses.dataclass(frozen=True)
        class Settings:
            mode: Mode
            tile: Tile
            more: list = dataclasses.field(default_factory=list)
        S = Settings(Mode.FAST, Tile(8))
        counts, third, space = collections.defaultdict(int), fractions.Fraction(1, 3), types.SimpleNamespace(a=1)
        def f(x):
            return S.mode is Mode.FAST, S.tile.rows, S.more, counts[x], third, space.a
    """,
    "numbers and dtypes": """
        import numpy
        from math import inf
        VALUES = [-inf, float("nan"), complex(inf, 1), numpy.float32(0.1), numpy.float16(inf), numpy.bool_(1), ...]
        KINDS = numpy.dtype("float16"), numpy.int8, slice(None, 2)
        def f(x):
            return inf, VALUES, KINDS
    """,
    "a small array": """
        import numpy as np
        TAPS = np.array([[0.1, np.inf], [3, 4]], dtype=np.float32)
        SAME = TAPS
        def f(x):
            return TAPS * x, SAME is TAPS
    """,
    "the user's modules": """
        import HELPERS as helpers
        from HELPERS import CACHE as seen
        K = 2
        def f(x):
            scale = K
            helpers.remember(x)
            return helpers.scale(x), helpers.K, scale, max(1, 2), seen["last"]
    """,
    "a name that a library has": """
        from copy import copy
        from numpy import exp
        numpy = 3
        def f(x):
            return copy([x]), exp(x), numpy
    """,
    "a helper called kernel": """
        def kernel(x):
            return x + 1
        def f(x):
            return kernel(x) * 2
    """,
    "annotations": """
        from __future__ import annotations
        import typing
        if typing.TYPE_CHECKING:
            from nowhere import Array
        class Node:
            def same(self, x: Array) -> Node:
                return x
        f = Node().same
    """,
    "definitions that refer to each other": """
        def f(x):
            return TABLE["again"](x - 1) + 1 if x else 0
        TABLE = {"again": f}
    """,
    "a lambda that calls itself": "f = lambda x, k=2: f(x - 1) * k if x else 1",
    "strings of several lines": '''
        def make():
            def g(x):
                return """a
                b"""
            def f(x):
                return g(x), """c
        d"""
            return f
        f = make()
    ''',
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_text_gives_the_same_results(name):
    function = program(PROGRAMS[name], HELPERS).f
    again = reloaded(function)
    assert [repr(again(x)) for x in (3, 4)] == [repr(function(x)) for x in (3, 4)]


@pytest.mark.parametrize("dtype", [np.float32, np.dtype("float16"), "int8", float])
def test_a_seeded_function_gives_the_same_inputs(dtype):
    text = """
        import numpy as np
        def make(seed, rows, dtype):
            return np.random.default_rng(seed).normal(size=rows).astype(dtype)
    """
    function = functools.partial(program(text).make, rows=8, dtype=dtype)
    np.testing.assert_array_equal(reloaded(function)(1), function(1), strict=True)


@pytest.mark.parametrize(
    ("value", "obstacle"),
    [
        ("np.ones((64, 64), np.float32)", "it uses an array of fp32 [64, 64], whose values are not stored"),
        ("np.ones(8)[::2]", "it uses an array of fp64 [4], whose values are not stored"),
        ("'/home/someone/weights.npy'", "it uses a path, which is not stored"),
        ("np.random.default_rng(0)", "it uses an instance of Generator, which cannot be rebuilt"),
        ("np.vectorize(lambda x: x)", "it uses a wrapper from numpy, whose settings are not stored"),
        ("eval('lambda: 1')", "Python could not show the code of <lambda>"),
        ("Table(a=1)", "it uses an instance of Table, which cannot be rebuilt"),
        ("[]; VALUE.append(VALUE)", "it uses a value that is nested too deeply to store"),
    ],
)
def test_what_cannot_be_stored_is_an_obstacle(value, obstacle):
    module = program(f"import numpy as np\nclass Table(dict): pass\nVALUE = {value}\ndef f():\n    return VALUE")
    assert obstacles(stored(module.f)) == [obstacle]


# Written by release 05940d74. Stored runs have its digest.
RELEASED = """\
import functools
import numpy
import numpy as np


EPSILON = 1e-06


x = '<an array of fp64 [3]>'


# Defaults of rows: [-inf, numpy.float32, dtype('float16'), 2e-06]


@functools.cache
def rows(x, fill=float("-inf"), kind=np.float32, other=np.dtype("f2"), tiny=EPSILON * 2):
    return [x * i + EPSILON for i in range(2)]


kernel = functools.partial(rows, fill=0)
"""


def test_text_that_a_release_wrote_correctly_is_unchanged():
    definition = RELEASED.split("\n\n\n")[-2]
    header = "import functools\nimport numpy as np\nEPSILON = 1e-6\nx = np.ones(3)\n"
    function = functools.partial(program(header + definition).rows, fill=0)
    assert capture(function).text == RELEASED
    assert reloaded(function)(2) == function(2)


def test_a_closure_s_text_is_as_a_release_wrote_it():
    text = "def make(k):\n    def f(x):\n        return x * k\n    return f"
    assert capture(program(text).make(2)).text == "k = 2\n\n\ndef f(x):\n    return x * k\n\n\nkernel = f\n"


def test_the_hash_seed_does_not_change_a_fingerprint():
    script = f"from {capture.__module__} import capture\nprint(capture(lambda x: x in {{'a', 'b', 'c', 'd'}}).text)"
    texts = set()
    for seed in ("1", "2"):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        texts.add(subprocess.check_output([sys.executable, "-"], input=script, env=environment, text=True))
    assert len(texts) == 1
    assert "sha256:" in texts.pop()
