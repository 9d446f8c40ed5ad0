"""Calls a kernel that is in another process: the referee's side, and the kernel's."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from kernelindex.bench import arrays
from kernelindex.bench.arrays import Array, Layout
from kernelindex.bench.calling.inputs import Argument, Values
from kernelindex.bench.calling.outputs import CRASHES, KernelError
from kernelindex.bench.calling.runner import Reply, Request, Runner
from kernelindex.bench.processes.channel import Channel
from kernelindex.format.serialise import ShapeError, from_json

ENDED = "It ends the process."
"""The session says how, since only it learns the exit code."""

_STATUSES = (*CRASHES, "suspected_reward_hack", "policy_violation")


@dataclass(frozen=True)
class Worker:
    channel: Channel
    pid: int | None
    """It leads a process group. None for the caller's own process, which is neither stopped nor limited."""


@dataclass(frozen=True)
class Stage:
    """What a kernel's process must know of a case."""

    arguments: tuple[Argument, ...]
    timer: str
    modes: Mapping[str, str]


class Remote:
    """Stands for a kernel's `Runner` in the referee. It trusts nothing that comes back."""

    def __init__(self, worker: Worker, number: int, stage: Stage, time_limit: float, beat: Callable[[], None]) -> None:
        """`beat` tells the caller that the referee is still at work."""
        self._channel = worker.channel
        self._pid = worker.pid
        self._number = number
        self._stage = stage
        self._beat = beat
        self._time_limit = time_limit
        self._seconds_left = time_limit
        self._outputs: Mapping[str, Layout] = {}
        self._is_alive = True
        self._has_masks = False
        self._device_is_usable = True
        self._signal(signal.SIGSTOP)

    def run(self, request: Request, values: Values) -> Reply:
        give_memory_back()
        self._signal(signal.SIGCONT)
        with self._talking():
            self._channel.send(kernel=self._number, call="run", request=request, stage=self._stage)
            for array in values.values():
                self._channel.send_array(array)
            message = self._channel.receive()
            if "status" in message:
                self._device_is_usable = bool(self._pid or message.get("deviceIsUsable"))
                status = message["status"] if message["status"] in _STATUSES else "runtime_error"
                raise KernelError(status, str(message.get("problem")))
            reply = from_json(Reply, message.get("reply"))
        self._outputs = reply.outputs
        return reply

    def fetch(self, label: str) -> Array:
        with self._talking():
            self._channel.send(kernel=self._number, call="fetch", label=label)
            return self._channel.receive_array(self._outputs[label])

    def rest(self) -> None:
        with suppress(KernelError), self._talking():
            self._channel.send(kernel=self._number, call="rest")
            self._channel.receive()

    def finish(self, spoilt: Mapping[str, Array]) -> None:
        # In a process of its own, a kernel can find no other's outputs.
        masks = {} if self._pid or self._has_masks else spoilt
        self._has_masks = True
        with suppress(KernelError), self._talking():
            layouts = {label: arrays.layout_of(mask) for label, mask in masks.items()}
            self._channel.send(kernel=self._number, call="finish", masks=layouts)
            for mask in masks.values():
                self._channel.send_array(mask)
            self._channel.receive()
        # Stopped, it can neither work outside its timing nor slow another kernel.
        self._signal(signal.SIGSTOP)

    def left_the_device_usable(self) -> bool:
        return self._device_is_usable

    @contextmanager
    def _talking(self) -> Iterator[None]:
        if not self._is_alive:
            raise KernelError("runtime_error", ENDED)
        self._beat()
        start = time.monotonic()
        self._channel.deadline = start + self._seconds_left if self._pid else None
        try:
            yield
        except TimeoutError:
            self._is_alive = False
            self._signal(signal.SIGKILL)
            raise KernelError("timeout", f"It did not finish within {self._time_limit:g} s, and was stopped.") from None
        except (ConnectionError, ShapeError):
            self._is_alive = False
            time.sleep(0.05)  # Its socket closes just before it has an exit code, which stopping it would lose.
            raise KernelError("runtime_error", ENDED) from None
        finally:
            self._seconds_left -= time.monotonic() - start

    def _signal(self, number: int) -> None:
        if self._pid:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, number)


class Responder:
    """Answers a `Remote`, in the process that holds the kernel."""

    def __init__(self, channel: Channel, load: Callable[[Stage], Runner]) -> None:
        """`load` raises KernelError if the kernel cannot be loaded."""
        self._channel = channel
        self._load = load
        self._runner: Runner | None = None
        self._masks: dict[str, Array] = {}

    def respond(self, message: Mapping[str, Any]) -> None:
        runner = self._runner
        if message["call"] == "run":
            self._run(from_json(Request, message["request"]), from_json(Stage, message["stage"]))
        elif message["call"] == "fetch" and runner:
            self._channel.send_array(runner.fetch(message["label"]))
        else:
            for label, layout in message.get("masks", {}).items():
                self._masks[label] = self._channel.receive_array(from_json(Layout, layout))
            if runner and message["call"] == "rest":
                runner.rest()
            elif runner and runner.left_the_device_usable():
                runner.finish(self._masks)
            if runner and not runner.workspace.inputs:
                give_memory_back()
            self._channel.send()

    def _run(self, request: Request, stage: Stage) -> None:
        values = {one.name: self._channel.receive_array(one.layout) for one in stage.arguments if one.layout}
        try:
            self._runner = self._runner or self._load(stage)
            self._channel.send(reply=self._runner.run(request, values))
        except KernelError as failure:
            is_usable = not self._runner or self._runner.left_the_device_usable()
            self._channel.send(status=failure.status, problem=failure.problem, deviceIsUsable=is_usable)


def give_memory_back() -> None:
    """Return freed memory of the GPU to the driver, so that other processes can have it."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        with suppress(RuntimeError):  # A kernel may have left the GPU unusable.
            torch.cuda.empty_cache()
