"""A whole benchmark in one call."""

import numpy as np
import pytest

from kernelindex import SetupError
from kernelindex.record import record
from tests.bench import steady_clock
from tests.builders import commit


def make(rows, width, dtype, seed):
    return np.random.default_rng(seed).standard_normal((rows, width)).astype(dtype)


def plain(x):
    return x * 2


def added(x):
    return x + x


def only_small(x):
    return x + x if len(x) < 8 else x


def sweep(kernels=None, inputs=make, **options):
    options = {"sizes": {"rows": np.array([4, 8]), "width": 16}, "dtypes": [np.float32, np.float64], **options}
    options.setdefault("axes", {"x": ("rows", "width")})
    return record("double", {"plain": plain, **(kernels or {})}, inputs, baseline="plain", samples=6, **options)


def kinds_in(recording, kind):
    return [one for one in recording.manifests if one.kind == kind]


def test_sizes_by_dtypes_give_one_table_and_one_file(registry, tmp_path):
    recording = sweep({"added": added, "small": only_small}, revision="1.2")
    assert recording.findings == ()
    assert recording.results["small at rows=8 width=16 fp64"].status == "incorrect_numerical"
    header, *rows = repr(recording).splitlines()
    assert header.split() == ["plain", "added", "small"]
    assert [row[:20] for row in rows[:4]] == [f"rows={n} width=16 fp{bits}" for bits in (32, 64) for n in (4, 8)]
    assert {one.spec["projectRevision"]["version"] for one in kinds_in(recording, "ImplementationRevision")} == {"1.2"}

    commit(registry.root)
    assert registry.do("add", recording.save(tmp_path / "double.yaml"))["findings"] == []
    assert registry.check().codes() == []
    assert registry.build("--no-site")["counts"] == {"operations": 2, "groups": 6, "runs": 12}


def test_the_same_benchmark_gives_the_same_workloads():
    first, second = ({one.digest for one in kinds_in(sweep(), "WorkloadCase")} for _ in range(2))
    assert (len(first), first) == (4, second)


def test_sizes_without_axes_keep_their_names_even_in_a_square_input():
    recording = sweep(axes=None, sizes={"rows": [4, 8], "width": 8}, dtypes=[np.float32])
    assert recording.findings == ()
    assert [one.spec["axes"] for one in recording.manifests if one.kind == "WorkloadCase"] == [
        {"rows": 4, "width": 8},
        {"rows": 8, "width": 8},
    ]
    assert sum(one.kind == "OperationSpec" for one in recording.manifests) == 1


def test_a_case_that_is_refused_loses_no_other():
    def failing(rows, width, dtype, seed):
        if rows == 8:
            raise MemoryError("too large")
        return make(rows, width, dtype, seed)

    recording = sweep(inputs=failing, dtypes=[np.float32])
    assert list(recording.results) == ["plain at rows=4 width=16 fp32"]
    assert [(one.code, one.path) for one in recording.findings] == [("case-left-out", "rows=8 width=16 fp32")]
    with pytest.raises(SetupError, match="too large"):
        sweep(inputs=failing, sizes=[{"rows": 8, "width": 1}])


def test_it_warns_of_what_a_rerun_would_lack():
    recording = sweep(inputs=make(4, 4, np.float32, 0), sizes=None, dtypes=None)
    (warning,) = recording.findings
    assert (warning.code, "its inputs" in warning.message) == ("cannot-rebuild", True)


@pytest.mark.parametrize(
    ("options", "argument"),
    [
        ({"inputs": np.ones(4)}, "inputs"),
        ({"sizes": [4, 8]}, "sizes"),
        ({"sizes": {"rows": []}}, "sizes"),
        ({"sizes": {"rows": range(10**9), "width": range(10**9)}}, "sizes"),
        ({"sizes": {"height": 4}}, "inputs"),
        ({"passes": ["sideways"]}, "passes"),
        ({"passes": "backward"}, "passes"),
    ],
)
def test_what_cannot_be_swept_is_refused(options, argument):
    with pytest.raises(SetupError) as refusal:
        sweep(**options)
    assert refusal.value.findings[0].path == argument


def test_the_backward_pass_is_checked_and_can_be_rerun(registry, tmp_path, monkeypatch):
    torch = pytest.importorskip("torch")
    steady_clock.install_in_children(monkeypatch, tmp_path / "clock")

    def tensors(rows, dtype):
        return torch.randn(rows, 16, dtype=dtype)

    def eager(x):
        return torch.softmax(x, -1)

    def by_hand(x):
        powers = (x - x.amax(-1, keepdim=True).detach()).exp()
        return powers / powers.sum(-1, keepdim=True)

    def wrong_gradient(x):
        powers = (x - x.amax(-1, keepdim=True).detach()).exp()
        return powers / powers.sum(-1, keepdim=True).detach()

    kernels = {"eager": eager, "by hand": by_hand, "wrong": wrong_gradient}
    options = {"sizes": {"rows": 4}, "dtypes": [torch.float32], "passes": ("forward", "backward"), "samples": 6}
    options["axes"] = {"x": ("rows", "width")}
    recording = record("softmax", kernels, tensors, baseline="eager", **options)
    failed = [key for key, result in recording.results.items() if result.problem]
    assert (failed, recording.findings) == (["wrong at rows=4 fp32 backward"], ())

    registry.do("add", recording.save(tmp_path / "softmax.yaml"))
    original = recording.results["by hand at rows=4 fp32 backward"].run
    done = registry.do("rerun", original.digest, "--run-code", "--author", "stranger")
    assert (done.codes(), [run["reasons"] for run in done["runs"]], len(done["attestations"])) == ([], [[], []], 1)
