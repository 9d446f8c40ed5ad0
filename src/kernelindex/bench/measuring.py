"""Measures one case: in this process for `record`, or as the job of a referee and its kernels' processes."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from kernelindex.bench import arrays, engine
from kernelindex.bench.calling.backward import WithBackward
from kernelindex.bench.calling.guard import Guard
from kernelindex.bench.calling.inputs import Argument, Workspace, device_of
from kernelindex.bench.calling.modes import always_compiled, in_modes, modes_to_state
from kernelindex.bench.calling.outputs import crashed
from kernelindex.bench.calling.runner import Runner
from kernelindex.bench.checks.oracle import Oracle, Problem, Signature, inputs_of
from kernelindex.bench.engine import Contender, Method, Outcome
from kernelindex.bench.problems.recipe import Recipe
from kernelindex.bench.problems.sources import KernelSource
from kernelindex.bench.processes.channel import Channel
from kernelindex.bench.processes.remote import Remote, Responder, Stage, Worker
from kernelindex.bench.timing.gpu import clock_for, proven_timer, refuse_busy
from kernelindex.format.findings import RefusedError
from kernelindex.format.naming import token
from kernelindex.format.wording.text import listed

if TYPE_CHECKING:
    from kernelindex.bench.processes.server import Desk

OWN_TIMER = "own"
_INTERPRETED = "Triton's kernels ran in its interpreter, on the CPU. That checks them, but says nothing of their speed."


@dataclass(frozen=True)
class Measured:
    """What one case gave. It may come from a process that ran a stranger's code."""

    signature: Signature
    timer: str
    modes: Mapping[str, str]
    outcomes: tuple[Outcome | None, ...]

    @property
    def device(self) -> str:
        return device_of(self.signature.arguments)

    @property
    def library(self) -> str:
        return library_of(self.signature.arguments)


def library_of(arguments: Sequence[Argument]) -> str:
    return "torch" if any(one.layout and one.layout.library == "torch" for one in arguments) else "numpy"


def modes_for(arguments: Sequence[Argument], needing_gradients: Sequence[str] = ()) -> dict[str, str]:
    """Return PyTorch's modes as a protocol states them, or none if no input is a tensor."""
    if library_of(arguments) != "torch":
        return {}
    return modes_to_state(device_of(arguments), needing_gradients)


def measure_case(
    problem: Problem,
    contenders_for: Callable[[Oracle, Signature, str], Sequence[Contender]],
    method: Method,
    timers: Mapping[str, str],
    share_a_process: bool,
) -> Measured:
    """Raises RefusedError. `timers` are those that have proven themselves, by device."""
    axes, sizes = _axes_and_sizes(problem)
    oracle = Oracle(problem)
    device = oracle.device
    with _selected(device), always_compiled(), oracle.workspace.borrowing():
        timer = OWN_TIMER if method.samples is None else timers.get(device) or proven_timer(device)
        if timer != OWN_TIMER:
            refuse_busy(device)
        oracle.examine(for_masks=share_a_process)
        signature = Signature(oracle.arguments, oracle.outputs, oracle.written, axes, sizes)
        outcomes = engine.measure(oracle, contenders_for(oracle, signature, timer), method)
        if timer != OWN_TIMER and all(outcomes):
            refuse_busy(device)
    needing_gradients = [one.name for one in oracle.arguments if one.layout and one.layout.requires_grad]
    modes = modes_for(oracle.arguments, [] if problem.backward else needing_gradients)
    return Measured(signature, timer, modes, tuple(outcomes))


@contextmanager
def _selected(device: str) -> Iterator[None]:
    if not device.startswith("cuda"):
        yield
        return
    with sys.modules["torch"].cuda.device(device):
        yield


def _axes_and_sizes(problem: Problem) -> tuple[dict[str, tuple[str, ...]], dict[str, int]]:
    """Name each dimension after the size that it follows.

    Equal values would not tell: in a square input, the operation would then depend on its sizes.
    """
    sizes = {name: size for name, size in problem.sizes.items() if type(size) is int and size >= 0 and token(name)}
    if not sizes or not problem.with_sizes:
        return {}, {}
    shapes = _shapes(problem)
    axes = {name: [f"{name}_{number}" for number in range(len(shape))] for name, shape in shapes.items()}
    for name, size in sizes.items():
        for other in (size // 2 or size + 1, size * 2 + 2 * (not size)):
            with suppress(RefusedError):
                other_shapes = _shapes(replace(problem, inputs=problem.with_sizes({**problem.sizes, name: other})))
                for key, shape in shapes.items():
                    for number, pair in enumerate(zip(shape, other_shapes.get(key, ()), strict=False)):
                        if pair == (size, other):
                            axes[key][number] = token(name)
                break
    return {name: tuple(names) for name, names in axes.items()}, {token(name): size for name, size in sizes.items()}


def _shapes(problem: Problem) -> dict[str, tuple[int, ...]]:
    return {name: tuple(value.shape) for name, value in inputs_of(problem, 0).items() if arrays.library_of(value)}


@dataclass(frozen=True)
class Job:
    """The referee's work. The right answers are in its process alone."""

    recipe: Recipe
    device: str
    method: Method
    time_limit: float
    modes: Mapping[str, str] = field(default_factory=dict)
    timers: Mapping[str, str] = field(default_factory=dict)
    callers_kernels: int = 0
    """How many kernels are in the caller's own process. They come first."""

    def __call__(self, desk: "Desk") -> Measured:
        def beat() -> None:
            desk.caller.deadline = None
            desk.caller.send()

        def contenders_for(oracle: Oracle, signature: Signature, timer: str) -> list[Remote]:
            stage = Stage(oracle.arguments, timer, modes_for(oracle.arguments))
            workers = [*[Worker(desk.caller, None)] * self.callers_kernels, *desk.workers]
            return [Remote(worker, number, stage, self.time_limit, beat) for number, worker in enumerate(workers)]

        with in_modes(self.modes):
            problem = replace(self.recipe.problem(desk.folder, self.device), beat=beat)
            return measure_case(problem, contenders_for, self.method, self.timers, bool(self.callers_kernels))


def work_as_kernel(recipe: Recipe, source: KernelSource, folder: Path, channel: Channel) -> None:
    """Be a kernel's process, until the referee is done. The kernel is loaded when it is first called."""
    stack = ExitStack()

    def load(stage: Stage) -> Runner:
        device = device_of(stage.arguments)
        stack.enter_context(in_modes(stage.modes))
        stack.enter_context(_selected(device))
        clock = clock_for(stage.timer, device)
        guard = Guard()
        try:
            function, overwrites = recipe.kernel(source, folder, device)
        except (Exception, SystemExit) as error:
            raise crashed(error, while_loading=True) from error
        remarks = []
        if flags := guard.restore_flags():
            remarks.append(f"It sets {listed(flags)} as it is loaded. That was undone, since the protocol sets flags.")
        guard.check()
        if device == "cpu" and "triton" in source.packages():
            remarks.append(_INTERPRETED)
        stack.enter_context(always_compiled())
        called = WithBackward(function) if recipe.backward else function
        return Runner(called, Workspace(stage.arguments), clock, overwrites, tuple(remarks))

    responder = Responder(channel, load)
    with stack, suppress(ConnectionError):
        while True:
            responder.respond(channel.receive())
