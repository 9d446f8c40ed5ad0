"""The clock and the environment for the device that the inputs are on."""

import sys
from pathlib import Path

from kernelindex.importers.gpus import hardware
from kernelindex.importers.machines import read_environment
from kernelindex.model.findings import Place, wrong_argument
from kernelindex.record.machine import host
from kernelindex.record.machine.environment import Described, describe_card, describe_cpu, live_cards
from kernelindex.record.timers import Clock, CudaEvents, MonotonicClock

_GIVE_ONE = "Pass environment=FILE. `kernelindex env` or `kernelindex new environment` starts one."


def clock_for(device: str, has_own_timer: bool) -> Clock:
    """Raises SetupError."""
    if device.startswith("cuda"):
        return CudaEvents(device)
    if device != "cpu" and not has_own_timer:
        message = f"Calls on {device} return before their work is done, and no timer here waits for it."
        raise wrong_argument("timer", message, "Pass an OwnTimer.")
    return MonotonicClock()


def environment_for(device: str, file: str | Path | None) -> Described:
    """Raises RefusedError."""
    if file:
        return Described(read_environment(Path(file), "environment"))
    if device == "cpu":
        return describe_cpu()
    if not device.startswith("cuda"):
        raise wrong_argument("environment", f"The device {device} cannot be described.", _GIVE_ONE)
    # CUDA and the tools number cards differently, so it is found by what it is.
    used = sys.modules["torch"].cuda.get_device_properties(device)
    cards, whole_name = live_cards(), used.name.partition(" MIG ")[0]
    by_uuid = [card for card in cards if (card.uuid or "").removeprefix("GPU-") == str(getattr(used, "uuid", None))]
    by_name = [card for card in cards if hardware(card.name or "") == hardware(whole_name)]
    alike = by_uuid or by_name or (cards if len({card.name for card in cards}) == 1 else [])
    is_slice = whole_name != used.name
    fitting = [
        card
        for card in alike
        if (card.mig.multiprocessors in (None, used.multi_processor_count) if card.mig else not is_slice)
    ]
    if not fitting:
        raise wrong_argument("environment", f"Neither nvidia-smi nor rocm-smi lists {used.name}.", _GIVE_ONE)
    card = min(fitting, key=lambda card: abs((card.memory_bytes or 0) - used.total_memory) if card.mig else 0)
    return describe_card(card, None if card.name else whole_name, host.software(for_gpu=True), Place("environment"))
