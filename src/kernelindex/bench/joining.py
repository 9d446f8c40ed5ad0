"""Measures a case of `record` as runs of a published operation: by its reference, on its inputs, beside its rivals."""

import pickle
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kernelindex.bench.calling.inputs import Workspace, argument_of, device_of
from kernelindex.bench.calling.modes import always_compiled
from kernelindex.bench.calling.runner import Runner
from kernelindex.bench.checks.errors import Tolerance
from kernelindex.bench.checks.oracle import Signature, inputs_of
from kernelindex.bench.laboratory import CallersKernels, Laboratory
from kernelindex.bench.measuring import Measured, library_of, modes_for
from kernelindex.bench.own_case import OwnCase
from kernelindex.bench.planning.plan import Entry, known_setting
from kernelindex.bench.planning.published import Published
from kernelindex.bench.problems import stored
from kernelindex.bench.problems.recipe import Recipe, WithInputs
from kernelindex.bench.problems.sources import reference_digest
from kernelindex.bench.processes.channel import Channel
from kernelindex.bench.processes.remote import Responder, Stage
from kernelindex.bench.processes.session import open_session
from kernelindex.bench.recording import Recording
from kernelindex.format.digests import digest_of_bytes
from kernelindex.format.findings import Finding, Place, SetupError, wrong_argument
from kernelindex.format.manifests import Manifest
from kernelindex.format.wording.text import counted, listed

_UNCHECKED = "It was checked against its submitter's baseline, since the operation's reference cannot be run."
_READ_IT = "That is strangers' code. Read it, and then pass run_code=True. It runs confined."


@dataclass
class Joining:
    published: Published
    root: Path
    wants_rivals: bool
    run_code: bool
    time_limit: float
    sandbox: bool
    stack: ExitStack
    """It holds the fork server, from the first case that needs one."""

    @cached_property
    def _lab(self) -> Laboratory:
        session = open_session([self.root], self.time_limit, self.sandbox, "sandbox=False")
        return Laboratory(self.stack.enter_context(session), None, None)

    def measure(self, case: OwnCase) -> Recording:
        """Raises RefusedError."""
        published = self.published
        inputs = inputs_of(case.problem, 0)
        arguments = tuple(argument_of(name, value) for name, value in inputs.items())
        own_workload = case.workload(published.operation, Signature(arguments, {}, (), {}, {}))
        workload = self._workload_for(own_workload, case.call.tolerance)
        tolerance = stored.tolerance_of(workload)
        describe = known_setting(published.operation, workload)
        try:
            reference = stored.reference_of(published.operation, published.registry.read_artifact)
        except stored.NotStoredError:
            measured = case.measure_here(describe, tolerance)
            if reference_digest(published.operation) != digest_of_bytes(case.call.reference):
                measured = _with_remark(measured, _UNCHECKED)
            return case.recording(measured, describe, tolerance)

        recipe = self._their_recipe(workload) if stored.input_digest(workload) not in case.files else None
        findings: list[Finding] = []
        rivals: list[Entry] = []
        if self.wants_rivals:
            rivals, findings = published.rivals(reference, case.call.files)
        needs_their_code = recipe is not None or reference.code != case.call.reference
        if not self.run_code and (needs_their_code or rivals):
            findings.append(self._not_run(workload, rivals, needs_their_code))
            rivals = []

        if needs_their_code or rivals:
            recipe = recipe or WithInputs(
                code=reference.code,
                backward=case.backward,
                inner=reference,
                input_code=case.input_code,
                pickled_inputs=b"" if case.input_code else pickle.dumps(inputs),
                libraries=(library_of(arguments),),
                fixed=case.call.fixed,
            )
            lent = None if callable(case.problem.inputs) else inputs
            del inputs
            measured = self._measure_confined(case, recipe, rivals, tolerance, Workspace(arguments, lent))
        else:
            del inputs
            measured = case.measure_here(describe, tolerance)
        recording = case.recording(measured, describe, tolerance, [rival.entrant for rival in rivals])
        return replace(recording, findings=(*findings, *recording.findings))

    def _workload_for(self, own: Manifest, asked: Tolerance) -> Manifest:
        """Return the published workload that these inputs are of, or `own` if there is none."""
        named = self.published.workload
        if named:
            if problem := _difference(own, named, asked):
                raise wrong_argument("inputs", problem, "Give what the workload has, or reuse its operation instead.")
            return named
        alike = [one for one in self.published.workloads() if not _difference(own, one, asked)]
        return next((one for one in alike if self._their_recipe(one)), own)

    def _their_recipe(self, workload: Manifest) -> Recipe | None:
        try:
            return stored.recipe_of(self.published.operation, workload, self.published.registry.read_artifact)
        except stored.NotStoredError:
            return None

    def _not_run(self, workload: Manifest, rivals: list[Entry], is_needed: bool) -> Finding:
        """Return a warning for rivals that did not run. Raises SetupError if no kernel can be checked."""
        listing = self.published.code_to_read([workload], rivals)
        if is_needed:
            name = self.published.operation.name
            message = f"A run of {name} is checked by its own reference and inputs, and nothing was run: {listing}."
            raise SetupError(Place("run_code").error("code-not-run", message, _READ_IT))
        message = f"{counted(len(rivals), 'rival')} would run, and nothing of theirs did: {listing}."
        return Place("against").warning("code-not-run", message, _READ_IT)

    def _measure_confined(
        self, case: OwnCase, recipe: Recipe, rivals: list[Entry], tolerance: Tolerance, workspace: Workspace
    ) -> Measured:
        """The referee and the rivals are confined. The caller's kernels stay here, and answer the referee."""
        device = device_of(workspace.arguments)
        runners: list[Runner] = []
        responders: dict[int, Responder] = {}

        def load(number: int, stage: Stage) -> Runner:
            if [one.layout for one in stage.arguments] != [one.layout for one in workspace.arguments]:
                message = "The operation's own inputs are of another library, device or layout than yours."
                raise wrong_argument("inputs", message, "Give inputs like its own.")
            workspace.arguments = stage.arguments  # Their names are the operation's.
            if not runners:
                runners.extend(case.runners(workspace, stage.timer))
            return runners[number]

        def respond(channel: Channel, message: Mapping[str, Any]) -> None:
            number = message["kernel"]
            responders.setdefault(number, Responder(channel, lambda stage: load(number, stage))).respond(message)

        modes = modes_for(workspace.arguments)
        callers = CallersKernels(len(case.call.kernels), respond)
        sources = [rival.source for rival in rivals]
        place = Place(self.published.operation.name)
        with always_compiled(), workspace.borrowing():
            return self._lab.measure(recipe, sources, case.method(tolerance), place, modes, callers, device)


def _with_remark(measured: Measured, remark: str) -> Measured:
    outcomes = [one and replace(one, remarks=(remark, *one.remarks)) for one in measured.outcomes]
    return replace(measured, outcomes=tuple(outcomes))


def _difference(own: Manifest, published: Manifest, asked: Tolerance) -> str | None:
    """Say how a workload differs from a published one, but for the values of its tensors."""
    theirs = stored.tolerance_of(published)
    if asked.absolute not in (None, theirs.absolute) or asked.relative not in (None, theirs.relative):
        return f"The workload has atol={theirs.absolute} and rtol={theirs.relative}."
    if stored.is_backward(own) != stored.is_backward(published):
        return f"{published.name} is of another pass."
    for section in ("tensors", "scalars"):
        for name, argument in published.spec.get(section, {}).items():
            ours = _essentials(own.spec.get(section, {}).get(name, argument))
            if ours != _essentials(argument):
                return f"`{name}` is {ours}, but in {published.name} it is {_essentials(argument)}."
    sizes = published.spec.get("axes", {})
    if differing := [axis for axis, size in own.spec["axes"].items() if sizes.get(axis, size) != size]:
        return f"{published.name} has other sizes for {listed(differing)}."
    return None


def _essentials(argument: Mapping[str, Any]) -> dict[str, Any]:
    return {key: argument[key] for key in ("dtype", "shape", "strides", "value") if key in argument}
