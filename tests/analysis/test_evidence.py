import pytest

from tests.builders import basics, correction, digest, implementation, run, sha256, stored_artifact, timing

SAMPLES, LOG, SOURCE = b"[900, 1000, 1100, 1002]", b"<script>ok</script>\r\n", b"kernel"
IN_GIT = {"projectRevision": {"repository": "https://example.com/k", "commit": "a" * 40}}
NO_COMMIT = {"projectRevision": {"repository": "https://example.com/k"}}
STORED = {"source": {"contentDigest": sha256(SOURCE)}}
NOT_STORED = {"source": {"contentDigest": sha256(b"elsewhere")}}
WITH_SAMPLES = {"timing": timing() | {"rawSamples": stored_artifact(SAMPLES)}}
WITH_LOG = {"evidence": {"logs": stored_artifact(LOG)}}
RECIPE = {"buildVariants": [{"name": "default", "install": {"kind": "pip", "package": "k"}}]}


def dossier_of(registry, kernel_spec, run_spec):
    kernel = implementation("kernel", **kernel_spec)
    observed = run(by=kernel, **run_spec)
    for data in (SAMPLES, LOG, SOURCE):
        registry.place_artifact(data)
    registry.place(*basics(), kernel, observed)
    registry.build()
    return registry.dossier(observed)


@pytest.mark.parametrize(
    ("kernel", "observed", "missing"),
    [
        (IN_GIT, WITH_SAMPLES, []),
        (STORED, WITH_LOG, []),
        (STORED, {"evidence": {"rawSamples": stored_artifact(SAMPLES)}}, []),
        (NO_COMMIT, WITH_LOG, ["source"]),
        (NOT_STORED, WITH_SAMPLES, ["source"]),
        (IN_GIT, {}, ["samples_or_logs"]),
        (IN_GIT, {"evidence": {"logs": stored_artifact(b"absent")}}, ["samples_or_logs"]),
        (IN_GIT, {"timing": timing(5) | {"rawSamples": stored_artifact(SAMPLES)}}, ["samples_or_logs"]),
    ],
)
def test_evidence_level(registry, kernel, observed, missing):
    dossier = dossier_of(registry, kernel, observed)
    assert dossier["missingForReproducible"] == missing
    assert dossier["evidence"] == ("reported" if missing else "reproducible")


@pytest.mark.parametrize(
    ("kernel", "missing"),
    [
        (IN_GIT, []),
        (STORED, []),
        (RECIPE, []),
        ({}, ["install_or_source"]),
        (RECIPE | {"licensing": {}}, ["licence"]),
        ({"licensing": {"declared": "GPL"}}, ["licence", "install_or_source"]),
    ],
)
def test_deployability(registry, kernel, missing):
    dossier = dossier_of(registry, kernel, {})
    assert (dossier["deployable"], dossier["missingForDeployable"]) == (not missing, missing)


def test_cited_artifacts_are_published_unchanged_and_never_as_html(registry):
    log, source = dossier_of(registry, STORED, WITH_LOG)["artifacts"]
    assert (log["role"], source["role"], log["file"]) == ("logs", "source", f"artifacts/{sha256(LOG)[7:]}.txt")
    assert {path.read_bytes() for path in (registry.root / "site" / "artifacts").iterdir()} == {LOG, SOURCE}


@pytest.mark.parametrize(
    ("data", "stated", "agrees"),
    [
        (SAMPLES, timing(1001, median=1002, minimum=899, maximum=1100) | {"samples": 4}, True),
        (SAMPLES, timing(1002), False),
        (SAMPLES, timing(median=999), False),
        (SAMPLES, timing(minimum=898), False),
        (SAMPLES, timing(maximum=1102), False),
        (SAMPLES, timing() | {"samples": 5}, False),
        (b"[]", timing(), False),
        (b"[NaN]", timing(), False),
        (b"1000\n1000\n", timing(), False),
    ],
)
def test_samples_that_disagree_are_an_error_when_new_and_a_warning_when_in(registry, data, stated, agrees):
    registry.place_artifact(data)
    observed = run(timing=stated | {"rawSamples": stored_artifact(data)})
    expected = [] if agrees else ["samples-disagree"]
    assert registry.offer(*basics(), observed, options=["--dry-run"]).codes() == expected
    registry.place(*basics(), observed)
    assert registry.do("validate").codes("warning") == expected


@pytest.mark.parametrize(("as_of", "stale"), [("2026-06-30", False), ("2026-06-30T00:00:01Z", True)])
def test_a_run_is_stale_after_180_days(registry, as_of, stale):
    registry.add(*basics(), run())
    assert registry.build("--as-of", as_of)["groups"][0]["runs"][0]["stale"] is stale


def standings(registry):
    (group,) = registry.build()["groups"]
    return {entry["name"]: entry["rank"] or entry["reasons"] for entry in group["runs"]}, len(group["records"])


def test_retraction_and_its_undoing(registry):
    wrong = run("wrong", 500, observedAt="2026-01-02T00:00Z")
    registry.add(*basics(), run(), wrong, correction(wrong))
    assert standings(registry) == ({"first": 1, "wrong": ["RETRACTED"]}, 1)
    registry.add(correction(correction(wrong), reason="It was right."))
    assert standings(registry) == ({"wrong": 1, "first": 2}, 2)
    assert {c["reason"]: c["inForce"] for c in registry.dossier(wrong)["corrections"]} == {
        "Wrong.": False,
        "It was right.": True,
    }


def test_supersession_and_a_circle_of_them(registry):
    second = run("second", 1100)
    registry.add(*basics(), run(), second, correction(run(), second))
    assert standings(registry)[0] == {"second": 1, "first": ["SUPERSEDED"]}
    assert registry.dossier(run())["corrections"][0]["replacement"] == digest(second)
    assert registry.add(correction(second, run())).codes("warning") == ["supersession-circle"]
    assert registry.build()["groups"][0]["lead"] == "none"
