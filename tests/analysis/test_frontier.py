import json
import random

import pytest

from kernelindex.analysis.serving.frontier import frontier
from kernelindex.format.manifests import read_manifest
from kernelindex.registry.rules.comparison import arrival_with, cohort_key, compared_figures, concurrency_of
from tests.builders import digest
from tests.serving_builders import configuration, measured, model, requests, served

# Written out from the format, apart from the package's table.
LOWER = ("ttft_ms", "tpot_ms", "itl_ms", "e2e_latency_ms", "error_rate")
HIGHER = ("output_token_throughput_tps", "token_throughput_tps", "request_throughput_rps", "goodput")
ONLY_SHOWN = (("power_w", "mean"), ("ttft_ms", "std"))


def read(document):
    return read_manifest(json.dumps(document).encode(), "file.json")


def brute_force(runs):
    def better_somewhere(one, other):
        return any(one[name] < other[name] if name[0] in LOWER else one[name] > other[name] for name in one)

    return {
        name
        for name, run in runs.items()
        if not any(better_somewhere(other, run) and not better_somewhere(run, other) for other in runs.values())
    }


def test_the_frontier_is_the_brute_force_one():
    rng = random.Random(22)
    all_names = [(metric, statistic) for metric in LOWER + HIGHER for statistic in ("median", "p99")]
    sizes = set()
    for _ in range(300):
        names = rng.sample(all_names, rng.randint(1, 4))
        values = rng.choice(((1, 2), (1, 2, 2.5, 3), range(1, 1000)))  # Few values make many ties.
        plain, figures = {}, {}
        for number in range(rng.randint(1, 20)):
            plain[str(number)] = {name: rng.choice(values) for name in names}
            stated = [*plain[str(number)].items(), *((name, rng.random()) for name in ONLY_SHOWN)]
            rng.shuffle(stated)
            measurements = [measured(metric, value, statistic=statistic) for (metric, statistic), value in stated]
            figures[str(number)] = compared_figures(read(served(measurements=measurements)))
        found = frontier(figures)
        assert sorted(found) == sorted(brute_force(plain))
        assert frontier(dict(reversed(figures.items()))) == found
        sizes.add(len(found))
    assert sizes >= set(range(1, 9))


def key(of=None, on=None, **spec):
    of, on = of or model(), on or requests()
    return cohort_key(read(served(of=of, on=on, **spec)), read(of), read(on))


def test_what_parts_cohorts():
    topology = served()["spec"]["topology"]
    keys = [
        key(),
        key(of=model(tokenizer={"name": "other"})),
        key(on=requests(arrival="concurrency_16")),
        key(on=requests(tokens={"output": {"distribution": "fixed", "mean": 2048}})),
        key(qualityPolicy="strict"),
        key(harness={"name": "bench", "version": "2"}),
        key(placement="same_host"),
        key(topology=topology | {"acceleratorsPerNode": 4, "nodeCount": 2}),
        key(topology=topology | {"interconnect": "NVLink"}),
        key(measurements=[measured("ttft_ms", 1)]),
        key(measurements=[measured("ttft_ms", 1, statistic="median")]),
    ]
    assert len(set(keys)) == len(keys)


def test_what_does_not_part_cohorts():
    reordered = served(tokens=5)["spec"]["measurements"][::-1]
    assert key() == key(configurationDigest=digest(configuration("other")), measurements=reordered, status="invalid")


@pytest.mark.parametrize(
    ("concurrency", "process", "arrival"),
    [(64, None, "concurrency_64"), (1, "poisson", "poisson_concurrency_1"), (None, "poisson", "poisson")],
)
def test_concurrency_is_written_in_arrival(concurrency, process, arrival):
    assert arrival_with(concurrency, process) == arrival
    assert concurrency_of(read(requests(arrival=arrival))) == concurrency
