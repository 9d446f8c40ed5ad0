"""Finds the environment of a row, from the GPU that the row names or else from --gpu or --env."""

from collections.abc import Mapping, Sequence
from typing import Any

from kernelindex.analysis.hardware.gpus import identify
from kernelindex.analysis.hardware.names import full_name, hardware, names_no_gpu
from kernelindex.format.findings import RefusedError, SetupError, shown, wrong_argument
from kernelindex.format.kinds import ENVIRONMENT
from kernelindex.format.manifests import Manifest
from kernelindex.format.parsing.documents import Origin
from kernelindex.importers.collector import Collector
from kernelindex.importers.options import ImportOptions, missing
from kernelindex.registry.intake.submission import read_environment


class Machines:
    def __init__(self, collector: Collector, of_kernelbench: bool = False) -> None:
        """Read --env and check --gpu. Raises RefusedError if either cannot be used."""
        self._collector = collector
        options = collector.options
        # KernelBench's hosts state nothing but a GPU, and their titles name KernelBench. Any other
        # machine gets empty `settings`, so that the same GPU does not give it their digest and title.
        self._extra_fields: dict[str, Any] = {} if of_kernelbench else {"settings": {}}
        self._from_env_file = read_environment(options.env, "--env") if options.env else None
        if options.env and options.gpu:
            raise wrong_argument("--gpu", "--env names the GPU already.", "Give --gpu or --env, not both.")
        check_gpu_flag(options.gpu)

    def environment(self, gpu: str | None, origin: Origin, software: Mapping[str, Any] | None = None) -> Manifest:
        """Return the environment of a row that names `gpu`.

        Raises RefusedError if that is not the GPU of --env, and SetupError if nothing names a GPU.
        """
        flag_gpu = self._collector.options.gpu
        row_gpu = None
        if gpu and not names_no_gpu(gpu):
            row_gpu = " ".join(gpu.split())

        if self._from_env_file:
            if row_gpu and not _same_gpu(hardware(row_gpu), self._from_env_file.spec["hardware"]):
                message = f"It was measured on {shown(row_gpu)}, which is not the GPU of --env."
                hint = "Import such rows with their own --env."
                raise RefusedError(origin.place().error("other-gpu", message, hint))
            return self._from_env_file

        name = row_gpu or flag_gpu
        if not name:
            raise SetupError(missing("--gpu", origin.place()))
        found = hardware(" ".join(name.split()))
        if row_gpu and flag_gpu and not _same_gpu(found, hardware(flag_gpu)):
            self._collector.note(f"--gpu does not apply to the rows that name {row_gpu} themselves.")
        # `found` is part of the digest, so it stays as it is. The build derives the family from it.
        if identify(found, self._collector.options.own_gpus).family is None:
            self._collector.note(f"{shown(name)} is not in the table of GPUs, so it is kept as it is written.")
        title = full_name(found)
        spec = {"hardware": found, "software": dict(software or {}), **self._extra_fields}
        return self._collector.shared(ENVIRONMENT, title, title, spec, origin)


def check_gpu_flag(gpu: str | None) -> None:
    """Raise SetupError if --gpu is a name that a driver gives to any GPU."""
    if gpu and names_no_gpu(gpu):
        raise wrong_argument("--gpu", f"{shown(gpu)} names no GPU.", "Give its model, such as MI300X.")


def needs_gpu_flag(gpus: Sequence[str | None], options: ImportOptions, takes_all_rows: bool) -> bool:
    """Tell whether rows that name these GPUs are sure to need --gpu, so that it is asked for with the other flags."""
    if options.gpu or options.env or not gpus:
        return False
    unnamed = [not gpu or names_no_gpu(gpu) for gpu in gpus]
    return any(unnamed) if takes_all_rows else all(unnamed)


def _same_gpu(named: Mapping[str, Any], described: Mapping[str, Any]) -> bool:
    """Compare two GPUs. If `described` has no form factor, it fits every form of its product."""
    if named["product"] == described["product"] and "formFactor" not in described:
        return True
    return hardware(full_name(named)) == hardware(full_name(described))
