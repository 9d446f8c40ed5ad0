"""A stranger's text stays text. The fields come from the schemas, so that a new one is covered too."""

import json
import re
from urllib.parse import quote
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from kernelindex.site.rendering import is_web_address
from tests import builders
from tests.builders import PROJECT, digest, timing
from tests.keys import list_signers
from tests.site.conftest import sized
from tests.site.markup import Markup, path_of

MARKUP = "\"'></pre></title></text><b id=x onclick=a()>]]>\x1b\u202e"
SCRIPT_URI = "javascript:alert(1)"
ADDRESS = "https://example.com/\"'><b/id=x>)](javascript:alert(1)"


def schema(name):
    return json.loads((PROJECT / "schemas" / name).read_bytes())


def filled(rules, value, file, text, key=""):
    """The value, with every free-text or URL field that the schema allows in it, or below it, set."""
    while reference := rules.get("$ref"):
        name, _, pointer = reference.partition("#/$defs/")
        file = name or file
        rules = schema(file)["$defs"][pointer] | {k: v for k, v in rules.items() if k != "$ref"}
    if rules.get("title") == "URL":
        return ADDRESS
    if rules.get("type") == "string" and "pattern" not in rules and "enum" not in rules:
        return SCRIPT_URI if key == "uri" else text(rules.get("maxLength", 200))
    if "items" in rules and (item := filled(rules["items"], None, file, text)) is not None:
        return value or [item]
    if isinstance(extra := rules.get("additionalProperties"), dict) and (item := filled(extra, None, file, text)):
        return {"caveat": item, "aliases": item, **(value or {})} if isinstance(item, str) else value
    fields = {
        name: filled(part, (value or {}).get(name), file, text, name)
        for name, part in rules.get("properties", {}).items()
    }
    fields = {name: field for name, field in fields.items() if field is not None}
    return fields if fields and set(rules.get("required", ())) <= fields.keys() else value


def hostile(document, text):
    file = re.sub(r"(?<=.)([A-Z])", r"-\1", document["kind"]).lower() + ".schema.json"
    return filled(schema(file), document, file, text)


def fill_registry(registry, keys, text, attestations=1):
    """Gives the operation and its runs."""
    some = {"digest": digest(builders.run()), "uri": ""}
    op, project = hostile(builders.operation(), text), hostile(builders.project(), text)
    for axis in op["spec"]["axes"].values():
        axis.pop("expression", None)
    op["spec"]["reference"] = {"language": "python", "artifact": some | {"uri": SCRIPT_URI}}
    cases = [sized(rows) for rows in (8, 64, 512)]
    variant = {"name": "v", "install": {"kind": "git", "repository": ADDRESS, "command": text(1000)}}
    kernels = [
        builders.implementation(name, op, {"project": digest(project)}, buildVariants=[variant]) for name in "ab"
    ]
    kernels[1]["spec"]["callable"]["language"] = "triton"
    for case in cases:
        case["spec"]["operationSpecDigest"] = digest(op)
    protocol = builders.protocol(comparability={"family": "f"}, correctness={"comparator": "allclose"})
    machine = builders.environment()
    machine["spec"]["software"]["framework"] = {"name": "torch"}
    protocol, machine, *parts = (hostile(one, text) for one in (protocol, machine, *kernels, *cases))
    kernels, cases = parts[:2], parts[2:]
    shared = {"protocolDigest": digest(protocol), "environmentDigest": digest(machine), "evidence": {"logs": some}}
    runs = [
        hostile(builders.run(by=kernel, on=case, timing=timing(mean), sourceNative={"source": "s"}, **shared), text)
        for case in cases
        for kernel, mean in zip(kernels, (1000, 2000), strict=True)
    ]
    said = [builders.attestation(runs[0], observedNs=1000 + number) for number in range(attestations)]
    said = [hostile(one, text) for one in said]
    fixes = [hostile(builders.correction(target), text) for target in (runs[1], said[0])]
    registry.write("sources/s.yaml", json.dumps(filled(schema("source.schema.json"), None, "", text)))
    settings = {"formatVersion": 1, "title": text(200), "baseUrl": ADDRESS, "repository": ADDRESS}
    registry.write("registry.yaml", json.dumps(settings))
    registry.add(op, project, protocol, machine, *parts, *runs, *said, *fixes)
    list_signers(registry, keys, runner_a={"operator": text(100)})
    keys["runner-a"].sign(registry, said[-1])
    registry.build()
    return op, runs


@pytest.fixture
def attacked(registry, keys):
    return registry, *fill_registry(registry, keys, lambda most: MARKUP[:most], attestations=2)


def test_no_file_has_a_stranger_s_element_attribute_or_script_address(attacked):
    registry, op, runs = attacked
    site = registry.root / "site"
    pages = [file for file in site.rglob("*") if file.suffix in (".html", ".svg", ".atom", ".xml")]
    assert {file.suffix for file in pages} == {".html", ".svg", ".atom", ".xml"}
    for file in pages:
        page = Markup(file)
        assert "x" not in page.values("id"), file
        assert not [name for _, attributes in page.elements for name in attributes if name.startswith("on")], file
        for address in page.values("href", "src", "action"):
            assert re.match(r"https://example\.com/|data:,$|[\w./#-]+($|\?)", address), (file, address)
        assert not re.search("[\x1b\u202e]", file.read_text(encoding="utf-8")), file
        if file.suffix != ".html":
            ElementTree.parse(file)
    badge = f"badges/{runs[0]['spec']['implementationDigest'][7:]}.svg"
    for path in ("index.html", "records.html", "records.atom", "operations.html", badge, *map(path_of, (op, *runs))):
        assert MARKUP[:-2] in Markup(site / path).text, path
    assert f"{SCRIPT_URI} · not stored here" in Markup(site / path_of(runs[2])).text


def test_every_page_has_a_strict_policy_before_anything_that_it_governs(attacked):
    for file in (attacked[0].root / "site").rglob("*.html"):
        page = Markup(file)
        (tag, meta) = page.elements[3]
        assert (tag, meta["http-equiv"]) == ("meta", "Content-Security-Policy")
        policy = dict(part.strip().split(" ", 1) for part in meta["content"].split(";"))
        assert (policy["default-src"], policy["base-uri"], policy["form-action"]) == ("'none'", "'none'", "'self'")
        assert policy.pop("img-src") in ("'self'", "data:")
        assert all(re.fullmatch("'(self|none|script|sha256-[^' ]+)'", sources) for sources in policy.values())


def test_nothing_runs_in_a_browser_and_the_policy_is_enforced(attacked, visit):
    registry, op, runs = attacked
    tab = visit(registry)
    compared = "compare.html?" + "&".join(f"run={one}" for one in (digest(runs[0]), digest(runs[3]), quote(MARKUP)))
    for path in ("?q=scale", f"?q={quote(MARKUP)}&gpu={quote(MARKUP)}", compared, path_of(op), path_of(runs[2])):
        page = tab.go(path)
        if "?" in path:
            tab.settle()
        expect(page.locator("main")).to_contain_text("<b id=x")
        assert page.locator("#x, [onclick], [href^=javascript]").count() == 0
    shown = tab.go(path_of(runs[2]).replace(".html", "-full.html")).text_content("#manifest")
    assert digest(json.loads(shown)["run"]) == digest(runs[2])
    assert tab.errors == []
    with pytest.raises(Exception, match="TrustedScript"):
        page.evaluate("document.body.appendChild(document.createElement('script')).text = 'window.ran = 1'")
    tab.errors.clear()


@pytest.mark.parametrize(
    "text", [SCRIPT_URI, " javascript:a", "java\nscript:a", "data:text/html,a", "//example.com", "https:/\\a", None]
)
def test_only_web_addresses_become_links(text):
    assert (is_web_address(text), is_web_address("https://example.com/a?b#c")) == (False, True)


@pytest.mark.parametrize("character", ["w", '"', "😀", "_"])
def test_a_page_keeps_to_its_size_with_every_field_at_its_longest(registry, keys, character):
    _, runs = fill_registry(registry, keys, lambda most: character * most, attestations=30)
    site = registry.root / "site"
    assert max((site / path_of(one)).stat().st_size for one in runs) <= 20_000
    whole = Markup(site / path_of(runs[0]).replace(".html", "-full.html"))
    assert len(whole.all("blockquote")) == 30
    assert "Retracted." in Markup(site / path_of(runs[1])).text
