"""Every documented name, signature, option and JSON field is still there, and a check notices when one is not."""

import json

import pytest

from kernelindex import Index, results
from kernelindex.cli import main
from kernelindex.format.schemas import all_schemas
from tests.released import interface

RELEASED = json.loads(interface.SNAPSHOT.read_bytes())


def test_every_documented_python_name_imports_and_takes_its_arguments():
    assert list(interface.python_breaks(RELEASED["python"])) == []


def test_every_released_command_takes_its_options():
    assert list(interface.command_line_breaks(RELEASED["commandLine"])) == []


def test_every_released_field_is_in_its_schema():
    assert list(interface.json_breaks(RELEASED["json"])) == []


def test_a_removed_name_method_or_field_is_noticed(monkeypatch):
    monkeypatch.delattr(Index, "cite")
    monkeypatch.delattr(results, "KnownModel")
    monkeypatch.delitem(results.Citation.__annotations__, "bibtex")
    breaks = set(interface.python_breaks(RELEASED["python"]))
    gone = ("kernelindex:Index.cite", "kernelindex.results:KnownModel", "kernelindex.results:Citation.bibtex")
    assert {f"{name} is gone" for name in gone} <= breaks


def test_only_the_documented_modules_are_held():
    assert {address.partition(":")[0] for address in RELEASED["python"]} == set(interface.MODULES)


@pytest.mark.parametrize(
    ("changed", "problems"),
    [
        (lambda a, b=1, *, c=None: 0, []),
        (lambda a=0, b=1, c=None, d=2, **more: 0, []),
        (lambda a, b=1: 0, ["lost the parameter c"]),
        (lambda a, *, b=1, c=None: 0, ["moved the parameter b"]),
        (lambda a, new=0, b=1, *, c=None: 0, ["moved the parameter b"]),
        (lambda a, b=2, *, c=None: 0, ["changed the default of b"]),
        (lambda a, b=1, *, c=None, d: 0, ["has the new required parameter d"]),
        ("no function", ["can no longer be called"]),
    ],
)
def test_a_changed_signature_is_noticed(changed, problems):
    released = interface.parameters_of(lambda a, b=1, *, c=None: 0)
    assert list(interface.signature_breaks(released, interface.parameters_of(changed))) == problems


def test_a_removed_option_is_noticed(monkeypatch):
    build = main.commands["build"]
    monkeypatch.setattr(build, "params", [option for option in build.params if option.name != "no_site"])
    assert list(interface.command_line_breaks(RELEASED["commandLine"])) == ["`kernelindex build --no-site` is gone"]


def test_a_removed_field_or_column_is_noticed(monkeypatch):
    monkeypatch.delitem(all_schemas()["published.schema.json"]["$defs"]["run"]["properties"], "stale")
    monkeypatch.setattr(interface, "COLUMNS", [name for name in interface.COLUMNS if name != "implementation_digest"])
    breaks = list(interface.json_breaks(RELEASED["json"]))
    assert any(problem.endswith("implementation_digest is gone") for problem in breaks)
    assert "index.schema.json stale is gone" in breaks
