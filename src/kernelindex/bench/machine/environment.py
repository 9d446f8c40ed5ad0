"""Describes one GPU of a machine, or its CPU, as an environment."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from kernelindex.analysis.hardware.gpus import identify
from kernelindex.analysis.hardware.names import full_name, hardware, names_no_gpu
from kernelindex.bench.machine import host
from kernelindex.bench.machine.inventories import (
    LIVE_COMMANDS,
    NVIDIA_COMMAND,
    NVIDIA_LIST_COMMAND,
    Card,
    MigSlice,
    read_inventory,
)
from kernelindex.format.fields import stated
from kernelindex.format.findings import Finding, Place, SetupError, shown, wrong_argument
from kernelindex.format.kinds import ENVIRONMENT
from kernelindex.format.limits import MIB
from kernelindex.format.manifests import Manifest
from kernelindex.format.naming import named_manifest
from kernelindex.format.parsing.documents import Origin
from kernelindex.format.parsing.text import Text
from kernelindex.format.wording.text import listed
from kernelindex.importers.files import read_text
from kernelindex.registry.intake.submission import read_environment

_HIDES_ALL = ("", "-1")

_GIVE_ONE = "Pass environment=FILE. `kernelindex env` or `kernelindex new environment` starts one."


# Picks one of a machine's cards: by --device, or as the CUDA or HIP runtime would.


def choose_card(cards: Sequence[Card], device: str | None) -> Card:
    """Return the first card that matches `device`. Raises SetupError if none does, or they differ."""
    fitting = [card for card in cards if device is None or _matches_device(card, device)]
    if not fitting:
        raise _ask_for_device(f"There is no device {shown(device)}.", cards)
    if not _are_alike(fitting):
        raise _ask_for_device("Its GPUs differ.", fitting)
    return fitting[0]


def first_visible_card(cards: Sequence[Card]) -> Card | None:
    """Return the card that a program here would use, or None if all are hidden.

    Raises SetupError if it could be any of several cards that differ.
    """
    find_candidates = _hip_candidates if cards[0].vendor == "amd" else _cuda_candidates
    candidates = find_candidates(cards)
    return choose_card(candidates, None) if candidates else None


def _entries(variable: str) -> list[str] | None:
    """Return the entries of a list of visible devices, or None if it is not set."""
    if variable not in os.environ:
        return None
    return [entry.strip() for entry in os.environ[variable].split(",")]


def _matching(cards: Sequence[Card], entry: str) -> Sequence[Card]:
    """Return the cards that an entry names. If it names none, it could be any: a container may renumber them."""
    return [card for card in cards if _matches_device(card, entry)] or cards


def _cuda_candidates(cards: Sequence[Card]) -> Sequence[Card]:
    entries = _entries("CUDA_VISIBLE_DEVICES")
    if entries is None:
        return cards
    first = entries[0]
    if first in _HIDES_ALL:
        return []
    if first.startswith("MIG-"):
        return _mig_candidates(cards, first)
    # nvidia-smi numbers cards by PCI address. CUDA puts the fastest first, unless it is told otherwise.
    models = {(card.name, card.mig is None) for card in cards}
    if first.isdecimal() and len(models) > 1 and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        problem = "Its GPUs differ, and CUDA_VISIBLE_DEVICES may number them differently from nvidia-smi."
        raise _ask_for_device(problem, cards)
    return _matching(cards, first)


def _mig_candidates(cards: Sequence[Card], entry: str) -> Sequence[Card]:
    """Return the slices that `MIG-<UUID>`, or the older `MIG-<card's UUID>/<instance>/<instance>`, could be."""
    slices = [card for card in cards if card.mig]
    if not slices:
        raise _ask_for_device("CUDA_VISIBLE_DEVICES names a MIG slice, but nvidia-smi lists none.", cards)
    card_uuid, _, instance = entry.removeprefix("MIG-").partition("/")
    if instance:
        of_card = _matching(slices, card_uuid)
        return [card for card in of_card if card.mig and card.mig.instance == instance] or of_card
    for uuid, index in _slice_indexes().items():
        if uuid.startswith(entry):
            return _matching(slices, index)
    return slices


def _slice_indexes() -> dict[str, str]:
    """Return each MIG slice's index by its UUID, which the XML does not give."""
    printed = None
    with suppress(SetupError):
        printed = host.output_of(NVIDIA_LIST_COMMAND)
    indexes = {}
    card_number = None
    for line in (printed or "").splitlines():
        if card_line := re.match(r"GPU ([0-9]+):", line):
            card_number = card_line[1]
        elif slice_line := re.search(r"Device +([0-9]+): \(UUID: (MIG-[^)]+)\)", line):
            indexes[slice_line[2]] = f"{card_number}:{slice_line[1]}"
    return indexes


def _hip_candidates(cards: Sequence[Card]) -> Sequence[Card]:
    rocr_entries = _entries("ROCR_VISIBLE_DEVICES")
    hip_entries = _entries("HIP_VISIBLE_DEVICES") or _entries("CUDA_VISIBLE_DEVICES")
    if any(entries and entries[0] in _HIDES_ALL for entries in (rocr_entries, hip_entries)):
        return []
    if not rocr_entries:
        return _matching(cards, hip_entries[0]) if hip_entries else cards

    # HIP counts within the list that ROCR leaves it.
    first = hip_entries[0] if hip_entries else "0"
    for position, entry in enumerate(rocr_entries):
        if first == str(position):
            return _matching(cards, entry)
    left_by_rocr = [card for entry in rocr_entries for card in _matching(cards, entry)]
    return left_by_rocr if first.isdecimal() else _matching(left_by_rocr, first)


def _matches_device(card: Card, device: str) -> bool:
    """Return whether `device` is the card's index, its whole card's, or the start of its UUID."""
    whole_card_index = card.index.partition(":")[0]
    if device in (card.index, whole_card_index):
        return True
    return len(device) > len("GPU-") and (card.uuid or "").lower().startswith(device.lower())


def _are_alike(cards: Sequence[Card]) -> bool:
    return len({_kind_of(card) for card in cards}) == 1


def _kind_of(card: Card) -> Card:
    """Return a value that is equal for cards that are alike. Their memory can differ by a few MiB."""
    gibibytes = round((card.memory_bytes or 0) / 2**30)
    mig = MigSlice(card.mig.multiprocessors) if card.mig else None
    return replace(card, index="", uuid=None, memory_bytes=gibibytes, mig=mig)


def _ask_for_device(problem: str, cards: Sequence[Card]) -> SetupError:
    choices = listed([_card_label(card) for card in cards], 16)
    return wrong_argument("--device", problem, f"Pass --device with one of {choices}.")


def _card_label(card: Card) -> str:
    if card.mig or card.partition:
        return f"{card.index} ({card.name}, a slice)"
    return f"{card.index} ({card.name})"


# Describes one GPU of a machine, or its CPU, as an environment.


@dataclass(frozen=True)
class MachineDescription:
    manifest: Manifest
    findings: tuple[Finding, ...] = ()


def describe(saved: Path | None = None, device: str | None = None, gpu: str | None = None) -> MachineDescription:
    """Describe this machine, or the one in a saved inventory. Raises RefusedError.

    `gpu` gives the model of a card that does not report its own.
    """
    if saved:
        card = choose_card(read_inventory(read_text(saved)), device)
        return describe_card(card, gpu, {}, Place(str(saved)))
    cards = live_cards()
    if not cards:
        if device or gpu:
            option = "--device" if device else "--gpu"
            raise wrong_argument(option, "No GPU is found here.", "Install its driver's tools.")
        return describe_cpu()
    live_card = choose_card(cards, device) if device else first_visible_card(cards)
    if not live_card:
        return describe_cpu()
    return describe_card(live_card, gpu, host.software(for_gpu=True), Place("."))


def environment_for(device: str, file: str | Path | None) -> MachineDescription:
    """Read the environment in `file`, or else describe a PyTorch device. Raises RefusedError."""
    if file:
        return MachineDescription(read_environment(Path(file), "environment"))
    if device == "cpu":
        return describe_cpu()
    if not device.startswith("cuda"):
        raise wrong_argument("environment", f"The device {device} cannot be described.", _GIVE_ONE)
    properties = sys.modules["torch"].cuda.get_device_properties(device)
    model = properties.name.partition(" MIG ")[0]
    candidates = _cards_like(live_cards(), model, properties)
    is_slice = model != properties.name
    fitting = [card for card in candidates if _fits_slicing(card, is_slice, properties)]
    if not fitting:
        message = f"None of nvidia-smi, amd-smi and rocm-smi lists {properties.name}."
        raise wrong_argument("environment", message, _GIVE_ONE)
    card = min(fitting, key=lambda card: _slice_memory_gap(card, properties))
    gpu = None if card.name else model
    return describe_card(card, gpu, host.software(for_gpu=True), Place("environment"))


def _cards_like(cards: list[Card], model: str, properties: Any) -> list[Card]:
    """Return the cards that could be the CUDA device with these properties.

    CUDA and the vendors' tools number cards differently, so the number cannot be used.
    """
    uuid = str(getattr(properties, "uuid", None))
    by_uuid = [card for card in cards if (card.uuid or "").removeprefix("GPU-") == uuid]
    if by_uuid:
        return by_uuid
    by_name = [card for card in cards if hardware(card.name or "") == hardware(model)]
    if by_name:
        return by_name
    # AMD's tools and HIP can spell one card differently, as in `MI355 OAM` and `MI355X`.
    identity = identify(hardware(model))
    by_identity = [card for card in cards if identify(hardware(card.name or "")) == identity]
    if identity.family and by_identity:
        return by_identity
    names = {card.name for card in cards}
    return cards if len(names) == 1 else []


def _fits_slicing(card: Card, is_slice: bool, properties: Any) -> bool:
    """Return whether the card is whole like the CUDA device, or a MIG slice that may be its size."""
    if not card.mig:
        return not is_slice
    return card.mig.multiprocessors in (None, properties.multi_processor_count)


def _slice_memory_gap(card: Card, properties: Any) -> int:
    """Return how far a MIG slice's memory is from the CUDA device's. For a whole card it is 0."""
    if not card.mig:
        return 0
    total_memory: int = properties.total_memory
    return abs((card.memory_bytes or 0) - total_memory)


def live_cards() -> list[Card]:
    """List this machine's GPUs. Raises RefusedError if a tool is installed but none works."""
    failures: dict[str, tuple[Finding, ...]] = {}  # By tool, since amd-smi is tried twice.
    for command in LIVE_COMMANDS:
        tool = command[0]
        try:
            printed = host.output_of(command)
            if printed is not None:
                return read_inventory(Text(tool, printed.replace("\r\n", "\n")))
        except SetupError as failure:
            failures[tool] = failure.findings
    if failures:
        raise SetupError(*chain.from_iterable(failures.values()))
    return []


def describe_cpu() -> MachineDescription:
    threads = host.thread_settings()
    settings = {"environmentVariables": threads} if threads else None
    manifest = _manifest(host.cpu(), host.software(for_gpu=False), settings, Place("."))
    return MachineDescription(manifest)


def describe_card(card: Card, gpu: str | None, software: dict[str, Any], place: Place) -> MachineDescription:
    """Describe one card. Raises RefusedError unless exactly one of `card` and `gpu` names a model."""
    hardware_spec: dict[str, Any] = hardware(_model_name(card, gpu, place))
    hardware_spec["vendor"] = card.vendor
    if hardware_spec["architecture"] == "unknown":
        hardware_spec["architecture"] = card.architecture or identify(hardware_spec).architecture or "unknown"
    if card.partition:
        hardware_spec["product"] += f" {card.partition}"
    findings = []
    if card.mig:
        # The slice goes in the product, since a missing form factor matches any form factor.
        hardware_spec["product"] += " MIG"
        if card.mig.multiprocessors:
            mebibytes = (card.memory_bytes or 0) // MIB
            hardware_spec["product"] += f" {card.mig.multiprocessors}-SM {mebibytes}MiB"
        else:
            message = "The card is in MIG mode, and the inventory does not give the size of the slice."
            hint = f"`{' '.join(NVIDIA_COMMAND)}` gives it."
            findings.append(place.warning("unknown-slice", message, hint))
    hardware_spec |= stated({"memoryBytes": card.memory_bytes, "count": 1})
    software_spec = stated({"driver": card.driver, **software})
    settings = {
        "persistenceMode": card.persistence,
        "eccEnabled": card.ecc,
        "powerLimitWatts": card.power_limit_watts,
    }
    manifest = _manifest(hardware_spec, software_spec, stated(settings) or None, place)
    return MachineDescription(manifest, tuple(findings))


def _model_name(card: Card, gpu: str | None, place: Place) -> str:
    if card.name and not names_no_gpu(card.name):
        if gpu:
            message = f"The card names itself: {shown(card.name)}."
            raise wrong_argument("--gpu", message, "Leave --gpu out.")
        return card.name
    if gpu:
        return gpu
    says = f"calls it {shown(card.name)}" if card.name else "gives it no name"
    message = f"The inventory does not say which GPU this is: it {says}."
    hint = "Pass --gpu with its model, or update the driver."
    raise SetupError(place.error("missing-flag", message, hint))


def _manifest(hardware_spec: dict[str, Any], software: object, settings: object, place: Place) -> Manifest:
    title = full_name(hardware_spec)
    spec = stated({"hardware": hardware_spec, "software": software, "settings": settings})
    return named_manifest(ENVIRONMENT, title, title, spec, Origin(place))


def environment_of(spec: Mapping[str, Any], place: Place) -> Manifest:
    """Make an environment from a `spec` that another process wrote. Raises RefusedError if it is invalid."""
    # The title is made from the spec, so that has to be checked first.
    checked = named_manifest(ENVIRONMENT, "machine", "machine", dict(spec), Origin(place)).spec
    return _manifest(checked["hardware"], checked.get("software"), checked.get("settings"), place)


def for_library(environment: Manifest, library: str, on_gpu: bool) -> Manifest:
    """Return the environment with only the software that a case of `numpy` or `torch` uses.

    Otherwise installing any other library would start new groups.
    """
    software = environment.spec["software"]
    framework = software.get("framework", {})
    versions = {**software["libraries"], framework.get("name"): framework.get("version")}
    name = "pytorch" if library == "torch" else library
    used = ("triton", "rocm", "python") if on_gpu else ("python",)
    narrowed = {
        "framework": {"name": name, "version": versions[name]} if name in versions else None,
        "libraries": {one: versions[one] for one in used if one in versions},
    }
    spec = environment.spec
    return _manifest(spec["hardware"], stated({**software, **narrowed}), spec.get("settings"), Place("."))
