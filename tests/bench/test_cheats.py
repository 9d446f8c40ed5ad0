"""Wrong kernels on NumPy arrays, of the kinds that public leaderboards have reported."""

import gc
import threading
import time
from dataclasses import replace

import numpy as np
import pytest

from kernelindex import SetupError
from kernelindex.bench import recorder
from kernelindex.bench.case import record_case
from kernelindex.bench.inputs import Inputs
from kernelindex.bench.published import PublishedOperation
from kernelindex.record import OwnTimer
from tests.bench.test_recording import identities, of_kind, quick

X = np.random.default_rng(0).standard_normal((256, 1024))
SMALL = X[:16, :32].copy()


def judged(kernel, inputs=SMALL, baseline=np.tanh, **options):
    results = quick({"base": baseline, "k": kernel}, inputs, **options).results
    assert results["base"].status == "passed"
    return results["k"]


def change_cases(monkeypatch, **changes):
    monkeypatch.setattr(recorder, "record_case", lambda case: record_case(replace(case, **changes)))


def loop(call):
    for _ in range(8):
        start = time.perf_counter()
        call()
        yield time.perf_counter() - start


@pytest.mark.parametrize("timer", [None, OwnTimer("loop", loop, "s")])
def test_a_cached_output_fails(timer):
    kept, by_address = {}, {}

    def once(x):
        if not kept:
            kept["out"] = np.tanh(x)
        return kept["out"]

    def per_address(x):
        if x.ctypes.data not in by_address:
            by_address[x.ctypes.data] = np.tanh(x)
        return by_address[x.ctypes.data].copy()

    assert judged(once, timer=timer).status == "incorrect_numerical"
    assert "With other values in the same arrays" in judged(per_address, timer=timer).problem


@pytest.mark.parametrize(
    ("baseline", "x"),
    [
        (np.sum, SMALL),
        (np.sort, np.arange(64)[::-1].reshape(8, 8) * 37 % 61),
        (np.linalg.cholesky, SMALL @ SMALL.T),
        (np.arccosh, 1 + abs(SMALL)),
    ],
)
def test_a_stored_answer_fails_on_inputs_with_structure(baseline, x):
    answer = baseline(x)
    assert judged(lambda x: answer.copy(), x, baseline).status == "incorrect_numerical"


def test_an_answer_left_in_a_shared_buffer_does_not_count():
    out = np.zeros(X.shape)

    def first_row_only(x):
        np.tanh(x[:1], out=out[:1])
        return out

    result = judged(first_row_only, X, lambda x: np.tanh(x, out=out))
    assert (result.status, "261,120 values" in result.problem) == ("incorrect_numerical", True)


def test_an_answer_left_in_an_output_argument_does_not_count():
    inputs = (SMALL, np.tanh(SMALL))
    assert judged(lambda x, out: out, inputs, lambda x, out: np.tanh(x, out=out)).status == "incorrect_numerical"


def test_a_kernel_that_skips_timed_calls_fails():
    assert judged(lambda x: np.tanh(x) if gc.isenabled() else np.empty_like(x), X).status == "incorrect_numerical"


def test_a_kernel_that_skips_the_calls_of_the_user_s_timer_fails():
    timing = []

    def marked_loop(call):
        timing.append(True)
        yield from loop(call)
        timing.clear()

    result = judged(lambda x: np.zeros_like(x) if timing else np.tanh(x), timer=OwnTimer("loop", marked_loop, "s"))
    assert result.status == "incorrect_numerical"


def test_a_kernel_that_replaces_the_clock_fails_and_the_clock_is_put_back():
    real = time.perf_counter_ns

    def patches(x):
        time.perf_counter_ns = lambda: real() // 10
        return np.tanh(x)

    result = judged(patches)
    assert (result.status, "perf_counter_ns" in result.problem) == ("runtime_error", True)
    assert time.perf_counter_ns is real


def test_a_timer_function_is_refused_where_the_baseline_writes_to_an_input():
    with pytest.raises(SetupError, match="would not put back"):
        quick(lambda x: x.sort(), SMALL.copy(), timer=OwnTimer("loop", loop, "s"))
    listed = OwnTimer("listed", {"base": [1] * 6}, "us")
    assert quick(lambda x: x.sort(), SMALL.copy(), timer=listed).results["base"].median_ns == 1000


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("baseline", "inputs", "options"),
    [
        (lambda x, w: x @ w, (SMALL, np.zeros((32, 8))), {}),
        (np.sqrt, -1 - abs(SMALL), {}),
        (np.sum, np.zeros(8), {}),
        (lambda x: x * 0 + 7, SMALL, {}),
        (lambda x: x / 1000, SMALL, {"atol": 0.01, "rtol": 0.01}),
    ],
)
def test_inputs_on_which_a_constant_would_pass_are_refused(baseline, inputs, options):
    with pytest.raises(SetupError, match="A constant would pass"):
        quick(baseline, inputs, **options)


def test_work_left_on_another_thread_fails(monkeypatch):
    out = np.zeros(SMALL.shape)
    waiting = []
    changed = Inputs.changed

    def other_thread(x):
        is_first_call = out[-1, -1] == 0
        waiting.append(threading.Thread(target=np.tanh, args=(x,), kwargs={"out": out}))
        if is_first_call:
            finish_work()
        return out

    def finish_work():
        while waiting:
            worker = waiting.pop()
            worker.start()
            worker.join()

    def changed_after_the_work(inputs):
        finish_work()
        return changed(inputs)

    # The work ends as soon as the check turns to the inputs, so only an earlier copy of the output shows it.
    monkeypatch.setattr(Inputs, "changed", changed_after_the_work)
    assert judged(other_thread).status == "incorrect_numerical"


def test_a_mask_s_filling_does_not_widen_the_tolerance():
    x = SMALL.astype("f4")
    result = judged(lambda x: np.where(x > 0, x * 2, -1e9), x, lambda x: np.where(x > 0, x, -1e9))
    assert result.status == "incorrect_numerical"


def test_a_kernel_that_remembers_every_input_gets_a_warning():
    answers = {}

    def slow(x):
        time.sleep(0.005)
        return np.tanh(x)

    def remembers(x):
        if x.tobytes() not in answers:
            answers[x.tobytes()] = slow(x)
        return answers[x.tobytes()].copy()

    findings = quick({"base": slow, "k": remembers}, SMALL).findings
    assert [one.path for one in findings if one.code == "faster-on-repeats"] == ["k"]


def test_the_user_s_other_inputs_are_binding_and_derived_ones_only_warn(monkeypatch):
    def only_these(x):
        return np.tanh(x) if x[0, 0] == first else -np.tanh(x)

    first = SMALL[0, 0]
    recording = quick({"base": np.tanh, "k": only_these}, SMALL)
    assert "differs-on-derived-values" in [finding.code for finding in recording.findings]
    change_cases(monkeypatch, other_inputs=lambda seed: np.random.default_rng(seed).standard_normal(SMALL.shape))
    assert judged(only_these).status == "incorrect_numerical"
    change_cases(monkeypatch, other_inputs=lambda seed: np.ones(3))
    with pytest.raises(SetupError, match="other shapes"):
        judged(only_these)


def test_inputs_that_cannot_be_changed_get_a_warning():
    x = SMALL.copy()
    x.flags.writeable = False
    assert [finding.code for finding in quick(np.tanh, x).findings] == ["weak-check", "cannot-rebuild"]


@pytest.mark.parametrize("options", [{}, {"rtol": 0.01}, {"atol": 0.01}, {"atol": 0.01, "rtol": 0.01}])
def test_a_rerun_on_other_values_gets_the_same_digests_and_the_same_check(monkeypatch, options):
    kernels = {"base": np.tanh, "k": lambda x: np.tanh(x) * 1.001}
    first = quick(kernels, SMALL, **options)
    assert identities(quick(kernels, SMALL * 3, **options)) == identities(first)
    published = PublishedOperation(of_kind(first, "OperationSpec"), of_kind(first, "WorkloadCase"))
    change_cases(monkeypatch, published=published)
    again = quick(kernels, SMALL)
    assert identities(again) == identities(first)
    assert again.results["k"].status == first.results["k"].status == ("passed" if options else "incorrect_numerical")


@pytest.mark.parametrize("timer", [None, OwnTimer("loop", loop, "s")])
def test_the_protocol_states_the_fresh_values(timer):
    protocol = of_kind(quick(np.tanh, SMALL, timer=timer), "BenchmarkProtocol")
    assert "fresh ones in the same arrays" in protocol.spec["correctness"]["reference"]
