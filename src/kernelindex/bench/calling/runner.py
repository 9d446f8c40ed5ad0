"""Makes the calls of one kernel that the engine asks for, with all that comes before and after each."""

import gc
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from kernelindex.bench import arrays
from kernelindex.bench.arrays import Array, Layout
from kernelindex.bench.calling.backward import WithBackward
from kernelindex.bench.calling.guard import Guard
from kernelindex.bench.calling.inputs import Values, Workspace
from kernelindex.bench.calling.outputs import Outputs, crashed, is_returned, outputs_of, written_inputs
from kernelindex.bench.timing.clocks import Call, Clock, Times

_NO_NUMBER = float("nan")
_UNLIKELY_INTEGER = 113
_FP8_NAN = 0x7F


@dataclass(frozen=True)
class Request:
    """Some calls in a row, on one set of values."""

    kind: Literal["check", "time", "own timer"] = "check"
    shifts: tuple[int, ...] = (0,)
    """One for each call: how far the values of the inputs in `rotated` are moved."""
    rotated: tuple[str, ...] = ()
    checked: int | None = 0
    """The call whose outputs are kept."""
    written: tuple[str, ...] = ()
    """The inputs that count as outputs."""
    warm_up: bool = False


@dataclass(frozen=True)
class Reply:
    outputs: Mapping[str, Layout] = field(default_factory=dict)
    """Those of the checked call. `fetch` gives their values."""
    changed: tuple[str, ...] = ()
    """The inputs that the checked call wrote to."""
    overwrote_gradient: bool = False
    times: Times = field(default_factory=Times)
    new_threads: int = 0
    may_overwrite: bool = False
    """Whether the kernel declares that it overwrites inputs."""
    remarks: tuple[str, ...] = ()


@dataclass
class Runner:
    function: Callable[..., Any]
    workspace: Workspace
    clock: Clock
    may_overwrite: bool = False
    remarks: tuple[str, ...] = ()
    """What its runs should say of it."""
    own_timer: Callable[[Call], list[int]] | None = None
    _copies: Outputs = field(default_factory=dict)
    _originals: Outputs = field(default_factory=dict)
    """Kept until they are spoilt. Once freed, they could be the next kernel's uninitialised output."""

    def run(self, request: Request, values: Values) -> Reply:
        """Raises KernelError. A fault of the user's own timer is raised as it is."""
        self.workspace.load(values)
        self._copies = {}
        self._originals = {}
        if request.kind == "own timer":
            reply = self._by_own_timer(request)
        else:
            with self._guarded(), arrays.quietly():
                reply = self._run(request)
        return replace(reply, may_overwrite=self.may_overwrite, remarks=self.remarks)

    def fetch(self, label: str) -> Array:
        return self._copies[label]

    def take(self, label: str) -> Array:
        """Return an output that `finish` is not to spoil."""
        return self._copies.pop(label)

    def aliases(self, labels: Iterable[str]) -> list[str]:
        """Return those of the outputs that the call also gave under another label."""
        found = []
        for label in labels:
            others = [array for other, array in self._originals.items() if is_returned(other)]
            if any(arrays.share_memory(self._originals[label], array) for array in others):
                found.append(label)
        return found

    def left_the_device_usable(self) -> bool:
        return self.clock.is_usable()

    def rest(self) -> None:
        """Free the inputs, so that many kernels can wait for their turn."""
        self.workspace.release()

    def finish(self, spoilt: Mapping[str, Array]) -> None:
        """Let go of the outputs. First overwrite them where the masks in `spoilt` are true."""
        # A view of an input is spoilt with the rest, since the inputs are written anew for each call.
        for label, array in (*self._originals.items(), *self._copies.items()):
            if label in spoilt:
                _spoil(array, spoilt[label])
        self._originals = {}
        self._copies = {}

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        guard = Guard()
        try:
            try:
                yield
            finally:
                guard.check()
        except (Exception, SystemExit) as error:
            raise crashed(error) from error

    def _run(self, request: Request) -> Reply:
        call = partial(self.function, *self.workspace.inputs)
        if request.kind == "check":
            self._prepare(request.shifts[0], request)
            return self._kept(self.clock.untimed(call), request)

        if request.warm_up:
            self.clock.warm_up(partial(self._prepare, 0, request), call)
        reply = Reply()
        if not request.shifts:
            return reply
        threads = threading.active_count()
        with _without_garbage_collection(), self.clock.timing():
            for number, shift in enumerate(request.shifts):
                self._prepare(shift, request)
                result = self.clock.time(call)
                if number == request.checked:
                    reply = self._kept(result, request)
                del result  # Only now, so that freeing it is not timed.
        return replace(reply, times=self.clock.times(), new_threads=threading.active_count() - threads)

    def _prepare(self, shift: int, request: Request) -> None:
        self.workspace.fill(shift, request.rotated)
        for function in (self.function, getattr(self.function, "kernel", None)):
            if isinstance(function, WithBackward | WithOutputArguments):
                function.prepare()

    def _kept(self, result: object, request: Request) -> Reply:
        """Copy the outputs of a call that has just returned."""
        # These come first, so that work which is still going on has no time to end.
        self._originals = outputs_of(result, self.workspace)
        outputs = self._originals | written_inputs(self.workspace, request.written)
        self._copies = {label: arrays.copy_of(array) for label, array in outputs.items()}
        return Reply(
            outputs={label: arrays.layout_of(array) for label, array in self._copies.items()},
            changed=tuple(self.workspace.changed()),
            overwrote_gradient=isinstance(self.function, WithBackward) and self.function.overwrote_a_gradient(),
        )

    def _by_own_timer(self, request: Request) -> Reply:
        """Take the samples from the user's timer, and keep the outputs of the last call that it made."""
        assert self.own_timer
        last: list[object] = []
        leaves = self.workspace.needing_gradients().values()

        def call() -> object:
            last.clear()
            for tensor in leaves:
                tensor.grad = None
            try:
                last.append(self.function(*self.workspace.inputs))
            except (Exception, SystemExit) as error:
                raise crashed(error) from error
            return last[0]

        self._prepare(0, request)
        guard = Guard()
        try:
            samples = self.own_timer(call)
        finally:
            guard.check()
        with self._guarded():
            reply = self._kept(last[0] if last else call(), request)
        return replace(reply, times=Times(tuple(samples)))


class WithOutputArguments:
    """Calls a destination-passing kernel, which writes to arrays that follow its inputs, and returns those."""

    def __init__(self, kernel: Callable[..., Any], outputs: list[Layout]) -> None:
        self._kernel = kernel
        self._outputs = [layout.allocate() for layout in outputs]

    def __call__(self, *inputs: Any) -> Any:
        self._kernel(*inputs, *self._outputs)
        return self._outputs

    def prepare(self) -> None:
        for output in self._outputs:
            arrays.bytes_of(output.reshape(-1))[:] = 0


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _spoil(array: Array, mask: Array) -> None:
    layout = arrays.layout_of(array)
    wanted = arrays.layout_of(mask)
    fits = (layout.library, layout.shape, layout.device) == (wanted.library, wanted.shape, wanted.device)
    if not fits or 0 in (layout.strides or ()):
        return
    library = arrays.library_of(array)
    value = _UNLIKELY_INTEGER if arrays.is_whole(layout.dtype) else _NO_NUMBER
    if layout.library == "numpy":
        if array.flags.writeable:
            library.copyto(array, value, casting="unsafe", where=mask)
        return
    with arrays.writing_to(array):
        target = array.data
        # PyTorch cannot fill narrow floats or wide unsigned integers, so fill their bits.
        if array.is_floating_point() and array.element_size() == 1:
            target = target.view(library.uint8)
            value = _FP8_NAN
        elif layout.dtype.startswith("uint"):
            target = target.view(getattr(library, layout.dtype.removeprefix("u")))
        target.masked_fill_(mask, value)
