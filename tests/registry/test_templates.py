import re
from pathlib import Path
from urllib.request import url2pathname

import pytest
from ruamel.yaml import YAML

from kernelindex.format.schemas import explaining_validator
from kernelindex.registry.intake.templates import TEMPLATES
from tests.builders import cli


def test_from_a_template_to_the_index_without_a_digest(seeded):
    text = cli("new", "submission").stdout
    assert "sha256" not in text
    text = text.replace("example-kernel", "my-kernel").replace("15.2 us", "15.3 us")
    text = text.replace("# source:", "source:").replace("# rawSamples:", "rawSamples:")
    Path("mine.yaml").write_text(text)
    Path("kernel.py").write_text("def fused_rmsnorm(): ...\n")
    Path("samples.json").write_text(str([15_300] * 100))
    assert seeded.do("add", "mine.yaml")["findings"] == []
    (group,) = (group for group in seeded.build()["groups"] if group["operation"]["name"] == "example-rmsnorm")
    mine = group["runs"][0]
    assert (mine["name"], mine["rank"], mine["value"], mine["evidence"]) == ("my-kernel-run", 1, 15_300, "reproducible")
    assert (mine["speedup"], group["lead"], group["profile"]) == (24_600 / 15_300, "clear", "strict_exact")


def test_the_single_templates_fit_together(registry):
    for name in TEMPLATES[1:]:
        Path(f"{name}.yaml").write_text(cli("new", name).stdout)
    files = [Path(f"{name}.yaml") for name in TEMPLATES[1:]]
    assert registry.do("add", *files).codes() == ["placeholder"] * 2
    for file in files:
        file.write_text(file.read_text().replace("your-github-handle", "me"))
    added = registry.do("add", *files)
    assert (added["findings"], len(added["added"])) == ([], 15)


@pytest.mark.parametrize("name", TEMPLATES)
def test_each_document_names_a_schema_that_accepts_it(name):
    for text in cli("new", name).stdout.split("\n---\n"):
        schema = re.match(r"# yaml-language-server: \$schema=file://(.*)", text)[1]
        assert Path(url2pathname(schema)).is_file()
        explaining_validator("submission").validate(YAML(typ="safe", pure=True).load(text))


def test_kinds_by_their_full_name_and_a_misspelt_one():
    assert "kind: WorkloadSuite" in cli("new", "WorkloadSuite").stdout
    misspelt = cli("new", "submision")
    assert (misspelt.exit_code, misspelt.stdout) == (2, "")
    assert "`submission`" in misspelt.stderr
