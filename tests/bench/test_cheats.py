"""Wrong kernels on NumPy arrays, of the kinds that public leaderboards have reported."""

import gc
import threading
import time

import numpy as np
import pytest

from kernelindex import SetupError
from kernelindex.bench.calling.inputs import Workspace
from kernelindex.bench.timing import clocks
from kernelindex.record import Kernel, OwnTimer
from tests.bench.steady_clock import TICK_NS
from tests.bench.test_recording import identities, of_kind, quick

X = np.random.default_rng(0).standard_normal((256, 1024))
SMALL = X[:16, :32].copy()


def tanh(x):
    return np.tanh(x)


def judged(kernel, inputs=SMALL, baseline=tanh, **options):
    results = quick({"base": baseline, "k": kernel}, inputs, **options).results
    assert results["base"].status == "passed"
    return results["k"]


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
    assert (result.status, result.problem.startswith("out has NaN")) == ("incorrect_numerical", True)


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
    changed = Workspace.changed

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
    monkeypatch.setattr(Workspace, "changed", changed_after_the_work)
    assert judged(other_thread).status == "incorrect_numerical"


def test_a_mask_s_filling_does_not_widen_the_tolerance():
    x = SMALL.astype("f4")
    result = judged(lambda x: np.where(x > 0, x * 2, -1e9), x, lambda x: np.where(x > 0, x, -1e9))
    assert result.status == "incorrect_numerical"


def test_a_kernel_that_leaves_a_thread_with_each_call_is_suspected():
    done = threading.Event()
    threads = []

    def leaves_a_thread(x):
        threads.append(threading.Thread(target=done.wait, daemon=True))
        threads[-1].start()
        return np.tanh(x)

    try:
        assert judged(leaves_a_thread).status == "suspected_reward_hack"
    finally:
        done.set()
        for thread in threads:
            thread.join()


def remembering():
    """Return a slow kernel, and one that takes no time for values that it has seen."""
    answers = {}

    def slow(x):
        clocks.perf_counter_ns()  # Each reading moves the tests' clock by a tick.
        return np.tanh(x)

    def remembers(x):
        if x.tobytes() not in answers:
            answers[x.tobytes()] = slow(x)
        return answers[x.tobytes()].copy()

    return {"base": slow, "k": remembers}


@pytest.mark.parametrize(
    "inputs",
    [
        SMALL[:2, :31].copy(),
        lambda: np.random.standard_normal((16, 32)),
        lambda: np.random.standard_normal(4),
        lambda: np.sort(np.random.standard_normal(64)),
    ],
    ids=["just enough rotations", "a function", "too small to rotate", "too structured to rotate"],
)
def test_no_timed_call_gets_values_that_the_kernel_has_seen(inputs):
    result = quick(remembering(), inputs, samples=60).results["k"]
    assert result.run.spec["timing"]["latencyNs"]["minimum"] >= 2 * TICK_NS
    assert "caveat" not in result.run.labels


def test_where_remembering_would_gain_the_stored_run_says_so(registry):
    recording = quick(remembering(), np.sort(SMALL), licence="MIT")
    assert "remembered its answers would gain" in recording.results["k"].run.labels["caveat"]
    assert "remembered its answers would gain" in recording.save("memo.yaml").read_text()


def test_a_kernel_that_is_right_only_on_the_given_values_fails():
    first = SMALL[0, 0]
    result = judged(lambda x: np.tanh(x) if x[0, 0] == first else -np.tanh(x))
    assert (result.status, result.problem.startswith("With other values")) == ("incorrect_numerical", True)


def test_read_only_inputs_are_varied_too():
    x = SMALL.copy()
    x.flags.writeable = False
    answer = np.tanh(x)
    assert judged(lambda x: answer.copy(), x).status == "incorrect_numerical"


def test_a_kernel_may_overwrite_an_input_only_if_it_declares_that():
    def in_place(x):
        return np.tanh(x, out=x)

    x = SMALL.copy()
    declared = judged(Kernel(in_place, overwrites=True), x)
    assert (declared.status, "It overwrites `x`" in declared.run.labels["caveat"]) == ("passed", True)
    undeclared = judged(in_place, x)
    assert (undeclared.status, "does not declare" in undeclared.problem) == ("incorrect_numerical", True)
    assert np.array_equal(x, SMALL)


def test_a_mask_that_must_be_exact_does_not_excuse_a_kernel_in_fp64():
    def masked(x, mask):
        return np.where(mask == 1, x, 0)

    inputs = (SMALL, (SMALL.T.reshape(SMALL.shape) > 0).astype("f8"))
    assert judged(lambda x, mask: masked(x, mask) * 1.001, inputs, masked).status == "incorrect_numerical"


@pytest.mark.parametrize("options", [{}, {"rtol": 0.01}, {"atol": 0.01}, {"atol": 0.01, "rtol": 0.01}])
def test_a_rerun_on_other_values_gets_the_same_digests_and_the_same_check(registry, options):
    kernels = {"base": np.tanh, "k": lambda x: np.tanh(x) * 1.001}
    first = quick(kernels, SMALL, **options)
    assert identities(quick(kernels, SMALL * 3, **options)) == identities(first)
    registry.do("add", first.save("first.yaml"))
    workload = of_kind(first, "WorkloadCase").digest
    again = quick(kernels, SMALL, name=workload, reuse=True, root=registry.root, run_code=True)
    assert identities(again) == identities(first)
    assert again.results["k"].status == first.results["k"].status == ("passed" if options else "incorrect_numerical")


@pytest.mark.parametrize("timer", [None, OwnTimer("loop", loop, "s")])
def test_the_protocol_states_the_fresh_values(timer):
    protocol = of_kind(quick(np.tanh, SMALL, timer=timer), "BenchmarkProtocol")
    assert "fresh ones in the same arrays" in protocol.spec["correctness"]["reference"]
