"""A built page, read without a browser."""

from dataclasses import replace
from html.parser import HTMLParser

from kernelindex.format.published import paths
from kernelindex.format.published.index import Catalog
from kernelindex.format.published.serving import ServingIndex
from kernelindex.index.output import Output
from kernelindex.site.drawing import complete_site, draw_partition
from kernelindex.site.published import PublishedIndex
from tests.builders import digest

BLOCKS = {"p", "dt", "dd", "td", "th", "h1", "h2", "h3", "li", "summary", "text"}


class Markup(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.elements, self._parts, self._starts = [], [], {}
        self.feed(file.read_text(encoding="utf-8"))
        self.text = " ".join("".join(self._parts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self._starts.setdefault(dict(attributes).get("id") or f"<{tag}>", len(self._parts))
        self._parts.append(" " * (tag in BLOCKS))

    def handle_data(self, data):
        self._parts.append(data)

    def text_from(self, anchor):
        """The text from an anchor on or, with none, from the page's title."""
        return " ".join("".join(self._parts[self._starts[anchor or "<title>"] :]).split())

    def values(self, *names):
        return [found[name] for _, found in self.elements for name in names if name in found]

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


def path_of(document):
    return f"{'runs' if document['kind'] == 'BenchmarkRun' else 'operations'}/{digest(document)[7:]}.html"


def page_of(registry, document):
    return Markup(registry.root / "site" / path_of(document))


def draw_site(folder):
    """Draw every page into a folder from its published files alone, as a build does from what it has in memory."""
    index = PublishedIndex(folder)
    catalog = index.read(Catalog, paths.CATALOG)
    entries = [*catalog.operations, *index.read(ServingIndex, paths.SERVING_PATH).models]
    site = replace(catalog, operations=())
    complete_site(index, [draw_partition(site, index, [entry], Output(folder)) for entry in entries])
