import re
import shlex
from dataclasses import replace

from kernelindex import Index
from kernelindex.cli import main
from kernelindex.site.lists import LLMS_FILE, llms_text


def test_the_site_has_it_and_its_links_and_commands_exist(published):
    published.build()
    site = published.root / "site"
    text = (site / LLMS_FILE).read_text(encoding="utf-8")
    assert re.match(r"# .+\n\n> .*1 run in 1 group", text)
    links = re.findall(r"\]\((.*?)\)", text)
    assert "catalog.json" in links
    assert all((site / link).is_file() for link in links)
    for line in re.findall(r"(?m)^kernelindex (.*)", text):
        name, *arguments = shlex.split(line)
        main.commands[name].make_context(name, arguments)

    catalog = replace(Index(site).catalog, title="A\n## [b](c)", base_url="https://example.com/k/")
    text = llms_text(catalog)
    assert text.startswith("# A\\\\n## \\[b\\](c)\n")
    assert "(https://example.com/k/catalog.json)" in text
