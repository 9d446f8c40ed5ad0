"""Python and the browser both give the answers in `shared_cases`."""

import pytest

from tests.site.shared_cases import RULES

IN_BROWSER = """async (cases) => {
  const modules = await Promise.all(["figures", "matching", "verdict"].map((name) => import(`./assets/${name}.js`)));
  Object.assign(globalThis, ...modules);
  return cases.map((given) => (%s)(...given));
}"""


@pytest.mark.parametrize("rule", RULES)
def test_python_gives_the_answers(rule):
    function, _, cases = RULES[rule]
    assert [function(*arguments) for arguments, _ in cases] == [expected for _, expected in cases]


def test_the_browser_gives_the_answers(published, visit):
    published.build()
    page = visit(published).go()
    for rule, (_, function, cases) in RULES.items():
        answers = page.evaluate(IN_BROWSER % function, [arguments for arguments, _ in cases])
        assert answers == [expected for _, expected in cases], rule
