"""Reads inventories: the lists of GPUs that nvidia-smi, amd-smi and rocm-smi print."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any
from xml.etree import ElementTree

from kernelindex.analysis.hardware.names import names_no_gpu
from kernelindex.format.fields import get_at
from kernelindex.format.findings import Place, RefusedError, shown
from kernelindex.format.limits import MIB
from kernelindex.format.parsing.text import Text
from kernelindex.importers.files import finite, json_documents
from kernelindex.importers.sheets import cut_off, read_sheet

NVIDIA_COMMAND = ("nvidia-smi", "-q", "-x")
NVIDIA_LIST_COMMAND = ("nvidia-smi", "-L")
ROCM_COMMAND = (
    "rocm-smi",
    "--showproductname",
    "--showdriverversion",
    "--showmeminfo",
    "vram",
    "--showmaxpower",
    "--json",
)
AMD_COMMAND = ("amd-smi", "static", "--json")
# Newer versions give the partition only when asked. In a virtual machine, some of these options are refused.
_AMD_FULL_COMMAND = (*AMD_COMMAND, "--asic", "--board", "--driver", "--vram", "--limit", "--partition")

# The first that works is used. rocm-smi is before amd-smi, so that installing amd-smi changes no digest.
LIVE_COMMANDS = (NVIDIA_COMMAND, ROCM_COMMAND, _AMD_FULL_COMMAND, AMD_COMMAND)
HOW_TO_SAVE = (
    f"Save the output of `{' '.join(NVIDIA_COMMAND)}`, of `{' '.join(AMD_COMMAND)}`, or of `{' '.join(ROCM_COMMAND)}`."
)

_PLACEHOLDER = re.compile(r"(?i)\[.*\]|n/a|unknown( error)?|not (supported|available)|0x[0-9a-f]+|.* deprecated")

_SUPPORTS_MIG = re.compile(r"\b(A30|A[18]00|H20|H[18]00|G?[BH][23]00|PRO)\b")
_POWER_LIMITS = ("enforced_power_limit", "current_power_limit", "power_limit")
# Pascal, Ampere and Blackwell each have several compute capabilities, so their names settle nothing.
_ARCHITECTURES = {"volta": "sm_70", "turing": "sm_75", "ada lovelace": "sm_89", "hopper": "sm_90"}

# Where amd-smi's versions put each field, newest first.
_DRIVER = ("driver.version", "driver.driver_version")
_MEMORY = ("vram.size", "vram.vram_size_mb")
_POWER_LIMIT = ("limit.ppt0.socket_power_limit", "limit.socket_power", "limit.current_power")
_PARTITION = ("partition.accelerator_partition", "partition.compute_partition")
_SPLIT_MODES = ("DPX", "TPX", "QPX", "CPX")

# An object, or a list of objects. A warning such as `[WARNING] ...` is neither.
_JSON_OPENING = re.compile(r"^[ \t]*(\{|\[\s*[{\]])", re.MULTILINE)


# A GPU as an inventory lists it, and the readers of an inventory's fields.


@dataclass(frozen=True)
class MigSlice:
    """One slice of a card that is in MIG mode."""

    multiprocessors: int | None = None
    instance: str | None = None
    """Its GPU instance and compute instance, as in `3/0`. Used only to pick a slice."""


@dataclass(frozen=True, kw_only=True)
class Card:
    index: str
    """The tool's number for the card. `0:1` is the second slice of the first card."""
    vendor: str
    name: str | None
    architecture: str | None = None
    """Such as `sm_89`, where the inventory settles it."""
    driver: str | None = None
    memory_bytes: int | None = None
    power_limit_watts: float | None = None
    persistence: bool | None = None
    ecc: bool | None = None
    mig: MigSlice | None = None
    partition: str | None = None
    """The mode of an AMD card that is split into several devices, such as `CPX`."""
    uuid: str | None = None
    """Used only to pick a card, and never recorded."""


def field_text(value: object) -> str | None:
    """Return a field's text, or None if it is missing, empty or a placeholder such as `N/A`."""
    if value is None:
        return None
    text = " ".join(str(value).split())
    if not text or _PLACEHOLDER.fullmatch(text):
        return None
    return text


def field_amount(value: object, unit: str) -> float | None:
    """Return the positive number in a field such as `350 W`, or None."""
    text = field_text(value) or ""
    number = finite(text.removesuffix(unit))
    return number if number and number > 0 else None


def field_count(value: object) -> int | None:
    amount = field_amount(value, "") or 0
    return int(amount) or None


# Reads the XML and the CSV that nvidia-smi prints.


def _bytes(mebibytes: object) -> int | None:
    amount = field_amount(mebibytes, "MiB")
    return int(Decimal(str(amount)) * MIB) if amount else None


def _is_enabled(value: object) -> bool | None:
    text = (field_text(value) or "").lower()
    if text not in ("enabled", "disabled"):
        return None
    return text == "enabled"


def xml_cards(text: Text) -> Iterator[Card]:
    root = _parse_xml(text)
    driver = field_text(root.findtext("driver_version")) or field_text(root.findtext("kmd_version"))
    for number, gpu in enumerate(root.iterfind("gpu")):
        generation = field_text(gpu.findtext("product_architecture")) or ""
        card = Card(
            index=str(number),
            vendor="nvidia",
            name=field_text(gpu.findtext("product_name")),
            architecture=_ARCHITECTURES.get(generation.casefold()),
            driver=driver,
            memory_bytes=_bytes(gpu.findtext("fb_memory_usage/total")),
            power_limit_watts=_xml_power_limit(gpu),
            persistence=_is_enabled(gpu.findtext("persistence_mode")),
            ecc=_is_enabled(gpu.findtext("ecc_mode/current_ecc")),
            uuid=field_text(gpu.findtext("uuid")),
        )
        mig_devices = gpu.findall("mig_devices/mig_device")
        if not mig_devices:
            yield _with_mig_mode(card, gpu.findtext("mig_mode/current_mig"))
        for position, mig_device in enumerate(mig_devices):
            yield replace(
                card,
                index=f"{number}:{position}",
                memory_bytes=_bytes(mig_device.findtext("fb_memory_usage/total")),
                mig=_mig_slice(mig_device),
            )


def _mig_slice(mig_device: ElementTree.Element) -> MigSlice:
    multiprocessors = field_count(mig_device.findtext(".//multiprocessor_count"))
    gpu_instance = field_text(mig_device.findtext("gpu_instance_id"))
    compute_instance = field_text(mig_device.findtext("compute_instance_id"))
    if gpu_instance and compute_instance:
        return MigSlice(multiprocessors, f"{gpu_instance}/{compute_instance}")
    return MigSlice(multiprocessors)


def _parse_xml(text: Text) -> ElementTree.Element:
    if "<!ENTITY" in text.content:
        message = "This XML defines entities, as no inventory does."
        raise RefusedError(Place(text.path).error("wrong-format", message, HOW_TO_SAVE))
    try:
        return ElementTree.fromstring(text.content.strip())
    except ElementTree.ParseError as error:
        line, column = error.position
        place = text.place(line - 1, column)
        if "</nvidia_smi_log>" not in text.content and "<nvidia_smi_log" in text.content:
            raise cut_off(place, "its XML does not end") from None
        reason = str(error).partition(":")[0]
        message = f"This is not valid XML: {reason}."
        raise RefusedError(place.error("syntax", message, HOW_TO_SAVE)) from None


def _xml_power_limit(gpu: ElementTree.Element) -> float | None:
    # The names of these elements changed within one version of nvidia-smi's schema.
    for section in ("gpu_power_readings", "power_readings"):
        for name in _POWER_LIMITS:
            if watts := field_amount(gpu.findtext(f"{section}/{name}"), "W"):
                return watts
    return None


def _with_mig_mode(card: Card, mig_mode: object) -> Card:
    """Mark a card in MIG mode as a slice of unknown size.

    The tool still reports the whole card's name and memory, but no kernel gets the whole card.
    """
    if _is_enabled(mig_mode):
        return replace(card, mig=MigSlice(), memory_bytes=None)
    return card


def csv_cards(text: Text) -> Iterator[Card]:
    sheet = read_sheet(text)
    for position, line in enumerate(sheet.lines):
        columns = [_column_name(cell) for cell in line.cells]
        if "market_name" in columns:
            # Its column `name` is the driver's.
            message = "This is amd-smi's CSV. Only its JSON is read."
            raise RefusedError(line.place.error("wrong-format", message, HOW_TO_SAVE))
        if "name" in columns:
            body = sheet.lines[position + 1 :]
            break
    else:
        message = "This is no inventory: not XML, not JSON, and not CSV with a column `name`."
        raise RefusedError(Place(text.path).error("wrong-format", message, HOW_TO_SAVE))

    for number, line in enumerate(body):
        if len(line.cells) != len(columns):
            if line is sheet.lines[-1] and sheet.unfinished:
                raise cut_off(line.place, "it has fewer cells than the header")
            message = "This row has more or fewer cells than the header."
            raise RefusedError(line.place.error("syntax", message, HOW_TO_SAVE))
        row = dict(zip(columns, line.cells, strict=True))
        card = _csv_card(row, number)
        if "mig_mode_current" not in row and _SUPPORTS_MIG.search(card.name or ""):
            message = "This card can be split by MIG, and the query does not say whether it is."
            hint = f"Query mig.mode.current too. Or: {HOW_TO_SAVE}"
            raise RefusedError(line.place.error("missing-field", message, hint))
        yield _with_mig_mode(card, row.get("mig_mode_current"))


def _column_name(heading: str) -> str:
    """Return `memory_total` for `memory.total [MiB]`, and for a retyped `Memory Total`."""
    without_unit = heading.partition(" [")[0]
    return re.sub(r"[ .]+", "_", without_unit.casefold())


def _csv_card(row: Mapping[str, str], number: int) -> Card:
    enforced_limit = field_amount(row.get("enforced_power_limit"), "W")
    return Card(
        index=field_text(row.get("index")) or str(number),
        vendor="nvidia",
        name=field_text(row["name"]),
        architecture=_from_compute_capability(row.get("compute_cap")),
        driver=field_text(row.get("driver_version")) or field_text(row.get("kmd_version")),
        memory_bytes=_bytes(row.get("memory_total")),
        power_limit_watts=enforced_limit or field_amount(row.get("power_limit"), "W"),
        persistence=_is_enabled(row.get("persistence_mode")),
        ecc=_is_enabled(row.get("ecc_mode_current")),
        uuid=field_text(row.get("uuid")),
    )


def _from_compute_capability(value: object) -> str | None:
    """Return `sm_75` for `7.5`, also where a spreadsheet wrote `7,5` or `7.50`, or `9` for `9.0`."""
    found = re.fullmatch(r"([1-9][0-9]?)(?:[.,]([0-9])0*)?", field_text(value) or "")
    if not found:
        return None
    return f"sm_{found[1]}{found[2] or 0}"


# Reads the JSON that amd-smi and rocm-smi print.


def json_cards(text: Text) -> Iterator[Card]:
    """Yield the cards in either tool's JSON. Raises RefusedError."""
    # amd-smi can print one document for the CPUs, and then one for the GPUs.
    for document in json_documents(text):
        listing = document.value
        if isinstance(listing, list):
            cards = _amd_smi_cards(listing)
        elif not isinstance(listing, dict):
            continue
        elif isinstance(listing.get("gpu_data"), list):
            cards = _amd_smi_cards(listing["gpu_data"])
        elif "asic" in listing:
            cards = _amd_smi_cards([listing])
        else:
            cards = list(_rocm_smi_cards(listing))
        if cards:
            yield from cards
            return


def _amd_smi_cards(entries: list[Any]) -> list[Card]:
    cards: list[Card] = []
    for entry in entries:
        if not isinstance(entry, dict) or "asic" not in entry:
            continue
        card = _amd_smi_card(entry, len(cards))
        # Only a card's first partition is sure to state the mode.
        if cards and not card.partition and field_count(_field(entry, "partition.partition_id")):
            card = replace(card, partition=cards[-1].partition)
        cards.append(card)
    return cards


def _amd_smi_card(entry: dict[str, Any], position: int) -> Card:
    name = _product(_field(entry, "asic.market_name"))
    if not name or names_no_gpu(name):
        name = _product(_field(entry, "board.product_name")) or name
    # The kernel's own driver reports the kernel's whole banner, which names who built it and where.
    driver = re.search(r"(?<![0-9])[0-9]+(\.[0-9]+)+", _field(entry, *_DRIVER) or "")
    # amd-smi writes MB for MiB.
    mebibytes = field_amount(_field(entry, *_MEMORY), "MB")
    return Card(
        index=_field(entry, "gpu") or str(position),
        vendor="amd",
        name=name,
        architecture=_architecture(_field(entry, "asic.target_graphics_version")),
        driver=driver[0] if driver else None,
        memory_bytes=int(mebibytes * MIB) if mebibytes else None,
        power_limit_watts=field_amount(_field(entry, *_POWER_LIMIT), "W"),
        partition=_partition(_field(entry, *_PARTITION)),
        uuid=_uuid(get_at(entry, ("asic", "asic_serial"))),
    )


def _field(entry: dict[str, Any], *paths: str) -> str | None:
    """Return the text of the first field that is stated. `{"value": 750, "unit": "W"}` gives `750 W`."""
    for path in paths:
        value = get_at(entry, tuple(path.split(".")))
        if isinstance(value, dict):
            value = f"{value.get('value', '')} {value.get('unit', '')}"
        if text := field_text(value):
            return text
    return None


def _rocm_smi_cards(listing: Mapping[str, Any]) -> Iterator[Card]:
    sections: dict[str, dict[str, object]] = {}
    for name, section in listing.items():
        if isinstance(section, dict):
            sections[name] = {key.casefold(): value for key, value in section.items()}
    driver = field_text(sections.get("system", {}).get("driver version"))
    for name, card in sections.items():
        if not re.fullmatch(r"card[0-9]+", name):
            continue
        yield Card(
            index=name.removeprefix("card"),
            vendor="amd",
            name=_product(card.get("card series")) or _product(card.get("device name")),
            architecture=_architecture(card.get("gfx version")),
            driver=driver,
            memory_bytes=field_count(card.get("vram total memory (b)")),
            power_limit_watts=field_amount(card.get("max graphics package power (w)"), ""),
            partition=_partition(card.get("compute partition")),
            uuid=_uuid(card.get("unique id")),
        )


def _product(value: object) -> str | None:
    name = field_text(value)
    # The PCI database gives the chip, and then the product in brackets.
    bracketed = re.fullmatch(r"[^\[]*\[(.+)\]", name or "")
    return bracketed[1] if bracketed else name


def _architecture(value: object) -> str | None:
    text = (field_text(value) or "").lower()
    # Some versions print a minor version of 0 with a decimal stepping: gfx9010 for gfx90a, gfx11000 for gfx1100.
    if decimal := re.fullmatch(r"gfx([89]|1[0-9])0(0[0-9]|1[0-5])", text):
        return f"gfx{decimal[1]}0{int(decimal[2]):x}"
    return text if re.fullmatch(r"gfx[0-9]{2,3}[0-9a-f]", text) else None


def _partition(value: object) -> str | None:
    mode = (field_text(value) or "").upper()
    return mode if mode in _SPLIT_MODES else None


def _uuid(unique_id: object) -> str | None:
    """Return a card's unique ID as ROCR_VISIBLE_DEVICES spells it."""
    found = re.fullmatch(r"0x([0-9a-f]{1,16})", str(unique_id).lower())
    return f"GPU-{found[1].zfill(16)}" if found else None


# Reads inventories: the lists of GPUs that nvidia-smi, amd-smi and rocm-smi print.


def read_inventory(text: Text) -> list[Card]:
    """Return the cards in nvidia-smi's XML or CSV, or in the JSON of AMD's tools. Raises RefusedError."""
    start = text.content.lstrip()
    json_opening = _JSON_OPENING.search(text.content)
    if json_opening:
        # AMD's tools print their warnings before their JSON.
        cards = list(json_cards(_blanked_before(text, json_opening.start())))
    elif start.startswith("<"):
        cards = list(xml_cards(text))
    else:
        cards = list(csv_cards(text))
    if not cards:
        message = f"This lists no GPU. It starts {shown(start[:60])}."
        raise RefusedError(Place(text.path).error("no-gpu", message, HOW_TO_SAVE))
    return cards


def _blanked_before(text: Text, offset: int) -> Text:
    """Empty the lines before `offset`, so that the rest keeps its line numbers."""
    line_count = text.content.count("\n", 0, offset)
    return Text(text.path, "\n" * line_count + text.content[offset:])
