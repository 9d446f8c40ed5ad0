import json
import shutil

import pytest

from kernelindex import Index
from kernelindex.format.findings import RefusedError, SetupError
from tests.builders import Registry, cli, correction, digest
from tests.conftest import isolate
from tests.serving_builders import configuration, measured, model, requests, served, serving_basics

BOUND = {"metric": "ttft_ms", "statistic": "p99", "operator": "<=", "value": 450, "unit": "ms"}
INTERACTIVE = requests("interactive", slo=[BOUND], arrival="poisson", loadGeneration="open_loop")
B200 = {"acceleratorModel": "NVIDIA B200-SXM-180GB", "acceleratorsPerNode": 4, "nodeCount": 2}
NEWER = model("llama-3-1", model="Meta-3.1-8B")
RETRACTED = served("retracted", 9000, 1)


def declared(name, tokens):
    figures = [measured("output_token_throughput_tps", tokens, "tokens_s", "reported")]
    return served(name, on=INTERACTIVE, topology=B200, measurements=figures)


@pytest.fixture(scope="module")
def site(tmp_path_factory, template_registry):
    folder = tmp_path_factory.mktemp("serving")
    registry = Registry(shutil.copytree(template_registry, folder / "registry"))
    twin = configuration("twin")
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(monkeypatch, folder)
        registry.add(
            *(*serving_basics(), INTERACTIVE, NEWER, twin, RETRACTED, correction(RETRACTED)),
            *(served("big", 3000, 900), served("quick", 1000, 100), served("twin", 1000, 100, by=twin)),
            *(served("poor", 900, 500), served("newer", of=NEWER), declared("first", 62851.2), declared("next", 60000)),
        )
        registry.build("--no-site")
    return registry.root / "site"


def only_cohort(site, gpu, **wishes):
    (cohort,) = Index(site).serving(digest(model()), gpu=gpu, **wishes).cohorts
    return cohort


def test_with_no_objective_the_answer_is_the_frontier(site):
    cohort = only_cohort(site, "h100")
    assert {run.name for run in cohort.runs if run.unbeaten} == {"big", "quick", "twin"}
    assert [(run.rank, run.name) for run in cohort.runs[3:]] == [(None, "poor")]
    assert [one.reason for one in cohort.left_out] == ["retracted"]


@pytest.mark.parametrize(
    ("wishes", "places"),
    [
        ({"best": "throughput"}, [(1, 3000), (2, 1000), (2, 1000), (4, 900)]),
        ({"best": "p99 TTFT"}, [(1, 1000), (1, 1000), (3, 900), (4, 3000)]),
        ({"best": "throughput", "max": {"ttft_ms": 500}}, [(1, 1000), (1, 1000), (3, 900)]),
        ({"best": "throughput", "max": {"ttft": "0.499s"}}, [(1, 1000), (1, 1000)]),
        ({"min": {"throughput": 1001}}, [(None, 3000)]),
        ({"max": {"median_ttft_ms": 500}}, []),
        ({"best": "tpot_ms"}, []),
    ],
)
def test_limits_choose_and_an_objective_ranks(site, wishes, places):
    cohort = only_cohort(site, "h100", **wishes)
    assert [(run.rank, run.measurements[1].value) for run in cohort.runs] == places
    assert (len(cohort.left_out), cohort.reason is None) == (5 - len(places), bool(places))


@pytest.mark.parametrize(
    ("figure", "limit", "is_met"),
    [
        ("ttft_ms", 450, True),
        ("ttft_ms", 449, False),
        ("ttft_ms:p50", 500, True),
        ("p99.9_ttft_ms", 500, False),
        ("mean_ttft_ms", 500, False),
        ("tpot_ms", 500, False),
    ],
)
def test_a_declared_bound_meets_only_what_it_implies(site, figure, limit, is_met):
    cohort = only_cohort(site, "b200", max={figure: limit})
    assert ([basis.by for basis in cohort.bases], len(cohort.runs)) == ((["declared"], 2) if is_met else ([], 0))


@pytest.mark.parametrize(
    ("name", "wishes", "count"),
    [
        ("LLAMA", {}, 3),
        ("meta 3.1 8b", {}, 1),
        ("llama", {"gpu": "8xb200"}, 1),
        ("llama", {"gpu": "4x b200"}, 0),
        ("llama", {"gpu": "gb200"}, 0),
        ("llama", {"workload": "interactive"}, 1),
    ],
)
def test_cohorts_are_chosen_by_whole_words(site, name, wishes, count):
    assert len(Index(site).serving(name, **wishes).cohorts) == count


@pytest.mark.parametrize("name", ["meta-3", "lam", "", "."])
def test_part_of_a_word_names_no_model(site, name):
    with pytest.raises(RefusedError, match="no serving run"):
        Index(site).serving(name)


@pytest.mark.parametrize(
    "wishes",
    [{"max": {"ttft": value}} for value in ("1,500", "nan", "1e999", -1, "5%", True)]
    + [{"max": {"throughput": 5}}, {"min": {"ttft": 5}}, {"best": "speed"}, {"best": "std_ttft_ms"}],
)
def test_a_question_that_cannot_be_read_is_refused(site, wishes):
    with pytest.raises(SetupError):
        Index(site).serving("llama", **wishes)


def test_the_command_says_declared_or_why_nothing_qualifies(site):
    asked = ("serving", "llama", "--gpu", "b200", "--index", site, "--max")
    kept, none = cli(*asked, "ttft_ms=500"), cli(*asked, "ttft_ms=300")
    assert (kept.exit_code, none.exit_code) == (0, 1)
    assert "62,851.2 tokens/s" in kept.stdout
    assert "p99 TTFT <= 500 ms is met as declared" in kept.stdout
    assert "p99 TTFT is not measured, and the workload declares only p99 TTFT <= 450 ms" in none.stdout
    assert "its p99 TTFT is 100 ms" in cli("serving", "llama", "--max", "ttft=50", "--index", site).stdout
    assert json.loads(cli(*asked, "ttft_ms=500", "--format", "json").stdout)["cohorts"][0]["bases"][0]["bound"] == BOUND
    listed = json.loads(cli("serving", "--index", site, "--format", "json").stdout)
    assert [one["runCount"] for one in listed["models"]] == [7, 1]


def test_an_agent_goes_from_a_question_to_a_run_s_settings(site):
    pytest.importorskip("mcp")
    from kernelindex.mcp.server import IndexServer
    from tests.mcp.test_server import rows

    server = IndexServer(Index(site))
    assert [row["name"] for row in rows(server, "serving")] == ["«llama»", "«llama-3-1»"]
    cohort, run = rows(server, "serving", model="llama", gpu="b200", max={"ttft_ms": 500})
    assert ("declared" in cohort["notes"][0], run["figures"]) == (True, ["«output throughput 62,851.2 tokens/s»"])
    assert {"about": "configuration", "text": "«dtype: bf16»"} in rows(server, "show", reference=run["run"])
    assert [row["place"] for row in rows(server, "show", reference=run["cohort"])[1:]] == ["«frontier»", "«beaten»"]
    assert len(rows(server, "show", reference="llama")) == 2
