"""The fuzzer's targets, on their seeds and on what has broken them."""

import pytest

from kernelindex.manifest.documents import parse
from kernelindex.manifest.limits import STORED
from kernelindex.manifest.text import Text
from kernelindex.model.findings import RefusedError
from kernelindex.policy.axes import evaluate
from tests.fuzzing import targets


@pytest.mark.parametrize("target", targets.SEEDS, ids=lambda target: target.__name__)
def test_each_seed_whole_and_cut_short(target):
    for data in map(str.encode, targets.SEEDS[target]):
        for length in range(len(data), 0, -max(1, len(data) // 7)):
            target(data[:length])


@pytest.mark.parametrize(("expression", "value"), [("n m", None), ("2 m", None), ("(n) m", None), ("n - m", 10)])
def test_a_negative_size_brings_no_operator(expression, value):
    assert evaluate(expression, targets.SIZES) == value


@pytest.mark.parametrize("content", ["7\n7-6", "01", "{}\ntruefalse", "2026-01-01"])
def test_a_bare_word_is_never_two_json_documents(content):
    with pytest.raises(RefusedError, match="not valid JSON"):
        parse(Text("file.json", content), STORED)
