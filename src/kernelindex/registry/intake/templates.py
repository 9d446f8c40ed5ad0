"""Commented manifests to start from."""

from datetime import UTC, datetime
from importlib import resources
from pathlib import Path

from kernelindex.format.findings import Place, SetupError, choose_from, shown
from kernelindex.format.kinds import CONFIGURATION, KINDS, MODEL, SERVING_RUN, SERVING_WORKLOAD, STACK, Kind
from kernelindex.format.schemas import SUFFIX, schema_folder
from kernelindex.format.times import instant_of


def template_name(kind: Kind) -> str:
    return kind.noun.replace(" ", "-")


TEMPLATES = ("submission", *map(template_name, KINDS.values()))
_SERVING = "serving"
"""The name of a whole serving submission, which is the templates of these kinds in one file."""
_SERVING_KINDS = (MODEL, STACK, CONFIGURATION, SERVING_WORKLOAD, SERVING_RUN)
_NAME_OF_KIND = {name.lower(): template_name(kind) for name, kind in KINDS.items()}
_NAME_OF_SCHEMA = {kind.schema: template_name(kind) for kind in KINDS.values()}
_OTHER_NAMES = _NAME_OF_KIND | _NAME_OF_SCHEMA


def template(kind: str, root: Path | None = None) -> str:
    """Return the template for a short name (`run`) or a kind (`BenchmarkRun`). Raises SetupError."""
    name = _OTHER_NAMES.get(kind.lower(), kind.lower())
    if name == _SERVING:
        return "---\n".join(template(part, root) for part in _SERVING_KINDS)
    if name not in TEMPLATES:
        message = f"There is no template {shown(kind)}."
        raise SetupError(Place("KIND").error("unknown-kind", message, choose_from(kind, (*TEMPLATES, _SERVING))))
    file = resources.files("kernelindex.registry.intake") / "template_files" / f"{name}.yaml"
    text = file.read_text(encoding="utf-8")
    # An editor looks for the schema line in each document.
    schema_line = f"# yaml-language-server: $schema={_schema_path(root).as_uri()}\n"
    text = schema_line + text.replace("\n---\n", f"\n---\n{schema_line}")
    return text.replace("@NOW@", instant_of(datetime.now(UTC)))


def _schema_path(root: Path | None) -> Path:
    """Return the submission schema's path. The registry's own copy is preferred: it outlives an installation."""
    name = f"submission{SUFFIX}"
    if root and (own_copy := root / "schemas" / name).is_file():
        return own_copy
    return schema_folder() / name
