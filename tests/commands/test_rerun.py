"""`rerun` and `against=`, with real child processes. The kernels sleep, so that their figures are known."""

import importlib.util
import json
import shutil
import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest

from kernelindex import Index, SetupError
from kernelindex.record import OwnTimer, record
from tests.bench import steady_clock
from tests.builders import PROJECT, cli, commit, environment, needs_confinement, snapshot
from tests.builders import digest as digest_of
from tests.keys import list_signers

SCRIPT = """
import os
import time

import numpy as np


def make(rows, seed):
    return np.random.default_rng(seed).standard_normal((rows, 8), dtype=np.float32)


def plain(x):
    time.sleep(0.01)
    return x * 2


def kernel(x):
    {body}
    return x + x
"""
STEADY = "time.sleep(0.01)"


@pytest.fixture(autouse=True)
def _independent_of_load(monkeypatch, tmp_path):
    steady_clock.install(monkeypatch.setattr)
    steady_clock.install_in_children(monkeypatch, tmp_path / "clock")


@pytest.fixture
def script(tmp_path, monkeypatch):
    def load(body, name="bench"):
        file = tmp_path / f"{name}.py"
        file.write_text(SCRIPT.format(body=body))
        spec = importlib.util.spec_from_file_location(name, file)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(module)
        return module

    return load


@pytest.fixture
def publish(registry, keys, script, tmp_path):
    """Record a kernel, and return a fresh clone of a registry that has it, with the run's digest."""

    def publishing(body=STEADY, **options):
        bench = script(body)
        kernels = {"plain": bench.plain, "mine": bench.kernel}
        options = {"inputs": bench.make, "sizes": {"rows": 4}, "samples": 6, **options}
        recording = record("double", kernels, baseline="plain", **options)
        assert registry.do("add", recording.save(tmp_path / "double.yaml")).exit_code == 0
        list_signers(registry, keys)
        commit(registry.root)
        return registry.clone(tmp_path / "clone"), recording.results["mine"].run.digest

    return publishing


def dossier(registry, digest):
    registry.build("--no-site")
    with Index(registry.root / "site") as index:
        return index.run(digest)


def as_runner(keys):
    return "--author", "runner-a", "--key", keys["runner-a"].file


def test_one_rerun_takes_a_recorded_run_to_verified(publish, keys):
    clone, digest = publish()
    done = clone.do("rerun", digest, "--run-code", *as_runner(keys))
    assert (done.exit_code, done["findings"], done["executed"], len(done["runs"])) == (0, [], True, 2)
    assert clone.check("--author", "runner-a")["verdict"] == "review"
    run = dossier(clone, digest)
    assert (run.evidence, run.disputed) == ("verified", False)
    assert [(one.type, one.effect) for one in run.attestations] == [("controlled_rerun", "confirms")]


def test_a_slowed_rerun_disputes_it_and_gets_no_variable_of_the_caller_s(publish, keys, monkeypatch):
    monkeypatch.setenv("SECRET", "1")
    clone, digest = publish("time.sleep(0 if 'SECRET' in os.environ else 0.02)")
    assert clone.do("rerun", digest, "--run-code", *as_runner(keys)).exit_code == 0
    assert dossier(clone, digest).disputed


def test_without_run_code_nothing_is_executed(publish, tmp_path, keys):
    marker = tmp_path / "ran"
    clone, digest = publish(f"open({str(marker)!r}, 'w').close()")
    marker.unlink()
    before = snapshot(clone.root)
    assert not clone.do("rerun", digest, "--out", "never.json")["executed"]
    shown = clone.do("rerun", digest, *as_runner(keys))
    assert (shown.exit_code, shown["executed"], shown["packages"]) == (0, False, ["numpy"])
    assert not shown["needsCheckout"]
    assert "def kernel(x)" in (clone.root / shown["code"][0]["path"]).read_text()
    own = sys.modules["bench"]
    options = {"baseline": "plain", "sizes": {"rows": 4}, "samples": 6, "root": clone.root}
    recording = record("double", {"plain": own.plain}, own.make, against="double-fp32", **options)
    assert [finding.code for finding in recording.findings] == ["code-not-run"]
    assert (marker.exists(), snapshot(clone.root)) == (False, before)


def test_measurements_travel_in_a_file_and_are_checked(publish, keys):
    clone, digest = publish()
    before = snapshot(clone.root)
    assert clone.do("rerun", digest, "--run-code", "--out", "measured.json").exit_code == 0
    good = json.loads(Path("measured.json").read_bytes())
    baseline, mine = good["runs"]

    def stored(measured, *options):
        Path("sent.json").write_text(measured if isinstance(measured, str) else json.dumps(measured))
        return clone.do("rerun", digest, "--from", "sent.json", *(options or as_runner(keys)))

    def with_run(**fields):
        return good | {"runs": [mine | fields]}

    for measured, code in [
        ("[", "bad-measurements"),
        ({"runs": []}, "bad-measurements"),
        (good | {"workload": digest}, "bad-measurements"),
        (good | {"runs": [baseline]}, "bad-measurements"),
        (good | {"runs": [mine, mine]}, "bad-measurements"),
        (good | {"runs": [mine, mine | {"implementation": digest}]}, "bad-measurements"),
        (with_run(samples=[1]), "bad-measurements"),
        (with_run(samples=[0] * 6), "bad-measurements"),
        (with_run(protocol=digest), "other-protocol"),
        (with_run(observedAt="2999-01-01T00:00:00Z"), "future-observation"),
    ]:
        assert stored(measured).codes() == [code]
    assert stored(good | {"environment": {"hardware": 1}}).exit_code == 1
    assert snapshot(clone.root) == before

    def attested(measured, *options):
        return [one["attestation"]["type"] for one in stored(measured, *options)["attestations"]]

    assert attested(good, "--author", "stranger") == ["reproduced"]
    assert attested(with_run(samples=[10**9] * 6), "--author", "stranger") == ["could_not_reproduce"]
    assert attested(with_run(status="incorrect_numerical", samples=[])) == ["could_not_reproduce"]
    elsewhere = stored(good | {"environment": environment()["spec"]})
    assert (len(elsewhere["runs"]), elsewhere["attestations"]) == (2, [])
    assert "says nothing of its figure" in elsewhere["outcome"]
    assert attested(good) == ["controlled_rerun"]
    assert stored(good)["added"] == []


def test_measurements_that_cannot_be_stored_are_kept(publish, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    clone, digest = publish()
    refused = clone.do("rerun", digest, "--run-code", "--author", "no handle!")
    (kept,) = [finding["path"] for finding in refused["findings"] if finding["code"] == "measurements-kept"]
    assert clone.do("rerun", digest, "--from", kept, "--author", "stranger").exit_code == 0


def test_code_that_hangs_is_stopped(publish, monkeypatch):
    monkeypatch.setenv("HERE", "1")
    clone, digest = publish("time.sleep(0 if 'HERE' in os.environ else 1000)")
    stopped = clone.do("rerun", digest, "--run-code", "--author", "stranger", "--time-limit", "1")
    assert "status timeout" in stopped["outcome"]
    assert [one["attestation"]["type"] for one in stopped["attestations"]] == ["could_not_reproduce"]


def test_a_run_that_cannot_be_rebuilt_says_what_is_missing(publish, script):
    given = script(STEADY, "other").make(4, 0)
    clone, digest = publish(inputs=given, sizes=None, timer=OwnTimer("mine", {"plain": [1] * 6, "mine": [1] * 6}, "ms"))
    messages = " ".join(finding["message"] for finding in clone.do("rerun", digest)["findings"])
    assert "own timer" in messages
    assert "inputs were not made by a stored function" in messages


def test_a_kernelbench_baseline_asks_for_its_checkout(seeded):
    preview = cli("rerun", "9c6a72e8", "--root", seeded.root).stdout
    assert "29_Softplus.py" in preview
    assert "--run-code --author YOUR-HANDLE --checkout " in preview
    refused = seeded.do("rerun", "9c6a72e8", "--run-code", "--author", "stranger")
    assert (refused.exit_code, refused.only["path"]) == (2, "--checkout")


@pytest.mark.parametrize("inputs", ["a function", "arrays"])
def test_against_gives_one_group_with_both_people_s_kernels(publish, script, tmp_path, inputs):
    clone, _ = publish()
    second = script("pass", "second")
    given = {"inputs": second.make, "sizes": {"rows": 16}} if inputs == "a function" else {"inputs": second.make(16, 3)}
    kernels = {"plain": second.plain, "newcomer": second.kernel}
    options = {"baseline": "plain", "samples": 6, "root": clone.root, **given}
    recording = record("double", kernels, against="double-fp32", run_code=True, **options)
    assert [name.split()[0] for name in recording.results] == ["plain", "newcomer", "mine"]
    added = clone.do("add", recording.save(tmp_path / "second.yaml"))
    assert [(run["key"], run["rankedCount"]) for run in added["runs"]] == [(added["runs"][0]["key"], 3)] * 3


def test_a_rival_that_ends_its_process_costs_nothing_else(publish, script, monkeypatch):
    monkeypatch.setenv("HERE", "1")
    clone, _ = publish("'HERE' in os.environ or os._exit(3)")
    second = script("pass", "second")
    options = {"baseline": "plain", "samples": 6, "root": clone.root, "sizes": {"rows": 4}, "against": "double-fp32"}
    recording = record("double", {"plain": second.plain}, second.make, run_code=True, **options)
    assert [result.problem for result in recording.results.values()] == [None, "It ends the process, with the code 3."]
    with pytest.raises(SetupError, match="another process"):
        record("double", {"plain": second.plain}, second.make, timer=OwnTimer("t", {}, "ms"), **options)


def test_a_published_operation_checks_by_its_own_reference_and_on_its_own_inputs(publish, tmp_path):
    clone, digest = publish()

    def other_text(rows):
        return np.random.standard_normal((rows, 8)).astype(np.float32)

    kernels = {"mistaken": lambda x: x * 3, "agrees": lambda x: x + x + x, "right": lambda x: 2 * x}
    options = {"baseline": "mistaken", "samples": 6, "root": clone.root, "sizes": {"rows": 4}, "against": "double-fp32"}
    with pytest.raises(SetupError, match="nothing was run"):
        record("double", kernels, other_text, **options)
    recording = record("double", kernels, other_text, run_code=True, **options)
    statuses = [result.status for result in recording.results.values()]
    assert statuses == ["incorrect_numerical", "incorrect_numerical", "passed", "passed"]
    added = clone.do("add", recording.save(tmp_path / "second.yaml"))
    assert {run["key"] for run in added["runs"] if run["rank"]} == {dossier(clone, digest).group.key}


@needs_confinement
def test_a_rerun_cannot_read_the_key_that_signs_it(publish, keys, monkeypatch):
    monkeypatch.setenv("HERE", "1")
    key = str(keys["runner-a"].file).replace("/", "|")  # A stored text has no paths.
    clone, digest = publish(f"'HERE' in os.environ or open({key!r}.replace('|', os.sep)).read()")
    assert "PermissionError" in clone.do("rerun", digest, "--run-code", *as_runner(keys))["outcome"]
    assert "it takes" in clone.do("rerun", digest, "--run-code", "--no-sandbox", *as_runner(keys))["outcome"]


@pytest.mark.parametrize(("median", "attested"), [(11_000_000, ["reproduced"]), (50_000_000, [])])
def test_a_recording_of_the_first_release_is_rerun_in_a_new_group_and_never_disputed(
    registry, script, keys, tmp_path, median, attested
):
    bench = script(STEADY)
    options = {"baseline": "plain", "sizes": {"rows": 4}, "samples": 6}
    recording = record("double", {"plain": bench.plain}, bench.make, **options)
    new = {one.kind: one.document for one in recording.manifests}
    protocol = deepcopy(dict(new["BenchmarkProtocol"]))
    protocol["spec"]["harness"]["name"] = "kernelindex.record"
    workload = deepcopy(dict(new["WorkloadCase"]))
    workload["spec"]["correctness"]["comparator"] = "scaled_allclose"
    run = deepcopy(dict(new["BenchmarkRun"]))
    run["spec"] |= {"protocolDigest": digest_of(protocol), "workloadDigest": digest_of(workload)}
    run["spec"]["timing"] = {"primaryStatistic": "median", "latencyNs": {"median": median}}
    registry.do("add", recording.save(tmp_path / "double.yaml"))
    registry.add(protocol, workload, run)
    list_signers(registry, keys)

    done = registry.do("rerun", digest_of(run), "--run-code", *as_runner(keys))
    assert "another method" in done["outcome"]
    assert [one["attestation"]["type"] for one in done["attestations"]] == attested
    assert [one["rankedCount"] for one in done["runs"]] == [1]


def test_a_runner_s_samples_verify_a_kernelbench_baseline(registry, keys):
    shutil.copytree(PROJECT / "registry", registry.root / "registry", dirs_exist_ok=True)
    list_signers(registry, keys)
    shipped = dossier(registry, "9c6a72e8")
    hardware = shipped.manifests["environment"]["spec"]["hardware"] | {"count": 1}
    run = {
        "implementation": shipped.implementation.digest,
        "protocol": shipped.protocol.digest,
        "observedAt": "2026-06-01T00:00:00Z",
        "status": "passed",
        "samples": [4_290_000, 4_330_000] * 50,
    }
    machine = {"hardware": hardware, "software": {"driver": "580.1"}}
    Path("sent.json").write_text(
        json.dumps({"workload": shipped.workload.digest, "environment": machine, "runs": [run]})
    )
    assert registry.do("rerun", "9c6a72e8", "--from", "sent.json", *as_runner(keys))["findings"] == []
    assert dossier(registry, "9c6a72e8").evidence == "verified"
