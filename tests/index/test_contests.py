"""`score A B`."""

import json
from pathlib import Path

import pytest

from tests.builders import cli
from tests.importers.samples import evaluated, problems, write


def test_models_side_by_side(registry):
    clone = problems(Path("KernelBench"), count=5)
    hack = evaluated(0.01, excessive_speedup=True)
    results = {
        "alpha": {
            "1": [evaluated(), evaluated(1, sample=1), evaluated(sample=2)],
            "2": [evaluated(4), evaluated(5, sample=1), evaluated(sample=2)],
            "3": evaluated(2),
            "4": hack,
        },
        "beta": {"1": evaluated(2), "2": evaluated(3), "3": evaluated(2.01), "4": evaluated(), "5": evaluated(9)},
    }
    for model, records in results.items():
        file = write(Path(model, "eval_results.json"), records)
        flags = ("--eval", file, "--level", 1, "--model", model, "--observed-at", "2025-06-01")
        assert registry.do("import", "kernelbench", clone, *flags).exit_code == 0
    registry.build("--no-site")
    index = ("--index", registry.root / "site")

    found = json.loads(cli("score", "alpha", "beta", "-k", 1, "-k", 2, *index, "--format", "json").stdout)
    (contest,) = found["contests"]
    fates = [(problem["outcome"], problem["winner"]) for problem in contest["problems"]]
    assert fates == [("won", 0), ("won", 1), ("tied", None), ("unsolved", None), ("won", 1)]
    alpha, beta = contest["entrants"]
    assert (alpha["samples"], alpha["wins"], beta["wins"], len(found["scores"])) == (3, 1, 2, 4)
    # As KernelBench has it: a suspected hack passes, and a problem with too few samples counts as 0.
    assert [chance["share"] for chance in alpha["passAtK"]] == pytest.approx([(1 / 3 + 2 / 3 + 2) / 4, (2 / 3 + 1) / 4])
    assert [chance["share"] for chance in beta["passAtK"]] == [0.8, None]

    text = cli("score", "alpha", "beta", *index).stdout
    assert all(words in text for words in ("pass@3", "3 won, 1 tied, 1 solved by none", "different numbers of samples"))
    assert "pass@" not in cli("score", "alpha", *index).stdout
    assert "pass@2" in cli("score", "alpha", "-k", 2, *index).stdout
    assert "Did you mean `beta`?" in cli("score", "alpha", "betta", *index).stderr
