"""The site's search gives the answers of `kernelindex search`, and keeps the reader's place."""

import pytest
from playwright.sync_api import expect

from kernelindex import Index
from kernelindex.report.search import reading_sentence
from tests.search_cases import QUERIES, made_up_registry, unmet

# These have no right answer in the table, but a rule of their own in the scripts.
ODD_QUERIES = (
    *("gemm 16x4096x4k", "gemm 16 x 4096", "gemm 4096", "m16", "rmsnorm hidden=4096", "rmsnorm n=4096", "8 tokens"),
    *("a100 or b200", "h100 pcie", "project:acme", "project:nobody", "cuda", "rms", "mm", "kernel", "***", "l2 gemm"),
    *("constructor", "__proto__=1", "gemm constructor=1", "Straße 卷积", "rmsnorm bf16 mi300x", "rows=8", "fused"),
)
IN_BROWSER = """async (queries) => {
  const { search } = await import("./assets/searching.js");
  const answers = [];
  for (const q of queries) {
    const { reading, notes, found, groupCount, table } = await search({ q, dtype: "" });
    const rows = await Promise.all(found.map((operation) => operation.rows()));
    answers.push({
      reading,
      notes,
      groupCount,
      titles: found.map(({ title }) => title),
      runs: rows.flat().map(({ run }) => run),
      table: table ? [table.title, table.rows.map(({ key }) => key), table.differs] : null,
    });
  }
  return answers;
}"""


def in_python(index, query):
    answer = index.search(query)
    table = answer.side_by_side
    return {
        "reading": reading_sentence(answer.reading),
        "notes": list(answer.notes),
        "groupCount": answer.match_count,
        "titles": list({match.operation.digest: match.operation.title for match in answer.matches}.values()),
        "runs": [match.run.digest for match in answer.matches],
        "table": table and [table.title, list(table.keys), list(table.differs)],
    }


@pytest.fixture
def made_up(template_registry):
    return made_up_registry(template_registry)


@pytest.fixture
def tab(made_up, visit):
    return visit(made_up, viewport={"width": 1280, "height": 600})


def test_the_browser_reads_and_answers_every_query_as_python_does(made_up, tab):
    queries = [*QUERIES, *ODD_QUERIES]
    answers = dict(zip(queries, tab.go().evaluate(IN_BROWSER, queries), strict=True))
    assert [query for query in QUERIES if unmet(query, answers[query]["titles"])] == []
    with Index(made_up.root / "site") as index:
        for query, answer in answers.items():
            assert answer == in_python(index, query), query


def test_rows_say_what_differs_who_made_it_and_what_is_a_suite(tab):
    tab.go("?q=acme_scale")
    tab.settle()
    rows = [" ".join(text.split()) for text in tab.page.locator("#results tbody tr").all_inner_texts()]
    assert len(rows) == 3
    assert all("project Acme · licence MIT" in row for row in rows)
    (older,) = [row for row in rows if "environment b200" in row]
    assert "fast @ 1.0" in older
    assert "latest revision 1.1 is 40% slower" in older
    assert sum("environment newer-driver" in row for row in rows) == 1
    assert rows[-1].startswith("suite of 3 cases, rows = 1 to 4096")


def test_one_size_is_shown_across_sources_and_only_rows_that_can_match_are_fetched(tab):
    tab.go("?q=rmsnorm+4096")
    tab.settle()
    assert tab.text(".reading") == "Read as: computation RMSNorm · size hidden=4096"
    assert "none is ranked. They differ in: Source, Operation, Sizes, GPU." in tab.text(".across")
    expect(tab.page.locator(".across tbody tr")).to_have_count(6)
    assert "unopposed" not in tab.text(".across")
    assert tab.text("#status").startswith("8 groups of 4 operations")
    assert len([url for url in tab.requests if url.endswith(".json")]) == 1 + 4


def test_one_option_is_for_all_h100s_and_a_coverage_link_gives_what_its_row_counts(tab):
    page = tab.go()
    promised = {}
    for row in page.locator(".coverage tbody tr").all():
        operations, groups = row.locator("td.n").all_inner_texts()[:2]
        promised[row.get_by_role("link").get_attribute("href")] = f"{groups} groups of {operations} operation"
    assert "index.html?gpu=B200&source=none" in promised
    page.get_by_label("GPU").select_option(label="any H100")
    expect(page.locator("#status")).to_contain_text("16 groups of 16 operations")
    page.get_by_label("GPU").select_option("H100 PCIe")
    expect(page.locator("#status")).to_contain_text("1 group of 1 operation")
    for address, counts in promised.items():
        expect(tab.go(address).locator("#status")).to_contain_text(counts)


def test_going_back_keeps_the_place(tab):
    page = tab.go("?q=cuda")
    page.get_by_role("button", name="Show all 5 groups").click()
    for _ in range(2):
        page.get_by_role("button", name="Show more").click()
        tab.settle()
    rows = page.locator("#results td.who a")
    count = rows.count()
    rows.last.click()
    expect(page.locator("#results")).to_have_count(0)
    page.go_back()
    expect(page.locator("#results article")).to_have_count(30)
    expect(rows).to_have_count(count)
    expect(rows.last).to_be_in_viewport()


def test_loading_and_failure_are_shown_and_a_button_tries_again(tab):
    page, held = tab.page, []
    page.route("**/search/*.json", lambda route: held.append(route))
    with page.expect_request("**/search/operations.json"):
        tab.go("?q=maxpool")
    expect(page.locator("#status")).to_have_text("Searching…")
    held.pop().fulfill(status=503)
    expect(page.locator("#status")).to_contain_text("could not be loaded: the server answers 503")

    page.unroute("**/search/*.json")
    page.route(lambda url: "/search/" in url and "operations" not in url, lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#results article")).to_contain_text("Its leaders could not be loaded")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#results tbody tr")).to_have_count(1)
    tab.errors[:] = [error for error in tab.errors if "Failed to load resource" not in error]
