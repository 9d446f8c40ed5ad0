"""`attest --from-issue`, on bodies as GitHub writes them and as people then edit them."""

from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.builders import PROJECT, cli, digest, run, snapshot

FORM = YAML(typ="safe").load(PROJECT / ".github" / "ISSUE_TEMPLATE" / "reproduction.yml")
FIELDS = [field["attributes"] for field in FORM["body"] if field["type"] != "markdown"]
RUN = digest(run())


def form(run=RUN, outcome="Reproduced", figure="13.6 ms", machine="H100 PCIe\ndriver 550", details="100 trials."):
    """The body of an issue from the project's own form."""
    answers = zip(FIELDS, (run, outcome, figure, machine, details), strict=True)
    return "\n\n".join(f"### {field['label']}\n\n{answer or '_No response_'}" for field, answer in answers)


def from_issue(registry, body, *options):
    Path("issue.md").write_bytes(body if isinstance(body, bytes) else body.encode())
    return registry.do("attest", "--from-issue", "issue.md", "--author", "someone", *options)


def said(result):
    (change,) = result["attestations"]
    return [change["attestation"][field] for field in ("run", "type", "observedNs", "environmentSummary", "body")]


@pytest.mark.parametrize(
    "body",
    [
        form(),
        form().replace("\n", "\r\n"),
        form().encode("utf-16"),
        form().replace("### ", "###\xa0").replace(" ms", "\xa0ms"),
        f"Hello!\n\n{form()}\n\n",
        form().replace("### Your figure", "###  your Figure "),
        form(f"https://example.com/kernels/runs/{RUN[7:]}.html"),
        form(f"`{RUN[7:15]}`", figure="`13.6ms`"),
        form("first", outcome="reproduced"),
    ],
)
def test_the_answers_become_an_attestation(published, body):
    assert said(from_issue(published, body)) == [RUN, "reproduced", 13_600_000, "H100 PCIe driver 550", "100 trials."]


def test_each_outcome_of_the_form_is_a_community_type(published):
    types = [said(from_issue(published, form(outcome=one, figure="")))[1:3] for one in FIELDS[1]["options"]]
    assert types == [
        ["reproduced", None],
        ["could_not_reproduce", None],
        ["regression_observed", None],
        ["environment_note", None],
    ]


def test_headings_and_code_in_an_answer_stay_in_it(published):
    details = "### Steps\n\n```sh\n### Run\npython bench.py\n```\n\nDone."
    assert said(from_issue(published, form(details=details)))[-1] == details


@pytest.mark.parametrize(
    ("body", "line", "words"),
    [
        ("", 1, "no answer under the heading Run"),
        ("It was fast.", 1, "no answer under the heading Outcome"),
        (form(details=""), 20, "no answer under the heading What you ran"),
        (form("0123456789"), 3, "The registry has no run"),
        (form(outcome="controlled_rerun"), 7, "Reproduced"),
        (form(figure="13.6"), 11, "Add its unit"),
        (form(figure="13,6 ms"), 11, "decimal point"),
        (form(machine="x" * 201), 15, "200"),
        (form(details="x" * 2001), 20, "2000"),
        (form(details="Fine.\n\n### Outcome\n\nCould not reproduce"), 22, "twice"),
        (form(details="x" * 2**20), 1, "larger than"),
    ],
    ids=range(11),
)
def test_a_bad_form_says_what_to_mend_and_where(published, body, line, words):
    before = snapshot(published.root)
    refused = from_issue(published, body)
    (finding,) = (one for one in refused["findings"] if words in f"{one['message']} {one['hint']}")
    assert (refused.exit_code, finding["path"], finding["line"]) == (1, "issue.md", line)
    assert "--" not in finding["message"]
    assert snapshot(published.root) == before


@pytest.mark.parametrize("extra", [["first"], ["--type", "reproduced"], ["--body", "Mine."], ["--observed", "1us"]])
def test_the_form_s_answers_cannot_be_given_twice(published, extra):
    Path("issue.md").write_text(form())
    assert cli("attest", "--from-issue", "issue.md", "--author", "me", "--root", published.root, *extra).exit_code == 2


@pytest.mark.parametrize("words", [["--observed", "1.01", "us"], ["--observed=1.01", "µs"], ["--observed", "1.01 us"]])
def test_a_figure_may_be_typed_with_its_space(published, words):
    rest = ("--type", "reproduced", "--author", "me", "--body", "Same.")
    assert said(published.do("attest", "first", *words, *rest))[2] == 1010
    assert said(published.do("attest", *words, "first", *rest[:-1], "Again."))[2] == 1010


@pytest.mark.parametrize(
    ("command", "option"),
    [
        (["attest", "--type", "reproduced", "--author", "YOUR-HANDLE", "--body", "Same."], "--author"),
        (["attest", "--type", "reproduced", "--author", "me", "--body", "What you ran"], "--body"),
        (["retract", "--author", "@your-github-handle", "--reason", "A slip."], "--author"),
        (["retract", "--author", "me", "--reason", "What is wrong"], "--reason"),
    ],
)
def test_a_placeholder_is_refused(published, command, option):
    refused = published.do(*command, "first")
    assert (refused.exit_code, refused.only["code"], refused.only["path"]) == (1, "placeholder", option)
