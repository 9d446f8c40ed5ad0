import pytest

from kernelindex.registry.rules.axes import evaluate, implied_sizes


def derived(expression):
    return {"role": "derived", "type": "integer", "expression": expression}


@pytest.mark.parametrize(
    ("expression", "size"),
    [
        ("(n + 1) // 2 * in - 7 % 4", 9),
        ("-n + 010", 3),
        ("n // 0", None),
        ("n % (in - 3)", None),
        ("n / 1", None),
        ("n ** 2", None),
        ("n n", None),
        ("n(1)", None),
        ("(n", None),
        ("unbound + 1", None),
        ("9999999999 * 9999999999", None),
        ("(" * 200, None),
    ],
)
def test_evaluate(expression, size):
    assert evaluate(expression, {"n": 7, "in": 3}) == size


def test_derived_axes_chain_and_a_cycle_spoils_only_itself():
    declared = {"c": derived("b * 2"), "b": derived("a + 1"), "x": derived("y"), "y": derived("x"), "z": derived("x")}
    assert implied_sizes(declared, {"a": 2}) == {"b": 3, "c": 6}


def test_a_very_long_chain():
    declared = {f"a{n}": derived(f"a{n - 1} + 1") for n in range(5000, 0, -1)}
    assert implied_sizes(declared, {"a0": 0})["a5000"] == 5000
