"""The addresses that pages link to, within the site and outside it."""

import re
from urllib.parse import quote, urlencode

from kernelindex.format.digests import short
from kernelindex.format.naming import slug
from kernelindex.format.published.index import Header, Outcome
from kernelindex.format.published.paths import hex_of

SERVING_PAGE = "serving.html"
SERVING_ROOT = "../../"
"""The top of the site, as seen from the page of a served model, a cohort or a serving run."""


def group_anchor(group: Outcome) -> str:
    """Return the id of a group's ranking on its operation's page."""
    return f"g{short(group.key)}"


def source_page(implementation: str) -> str:
    return f"code/{hex_of(implementation)}.html"


def absolute(path: str, site: Header) -> str:
    """Return a path's full address. With no baseUrl, leave it to the browser or feed reader."""
    if not site.base_url:
        return path
    base = _quoted(site.base_url).rstrip("/")
    return f"{base}/{path}"


def issue_form(repository: str | None, form: str, title: str, run: str) -> str | None:
    """Return the address of an issue form that `init` writes, with its fields filled in.

    Return None if there is no repository, or it is on GitLab or Bitbucket, which have no such forms.
    """
    if not repository:
        return None
    host = repository.split("/")[2]
    if re.search("gitlab|bitbucket", host):
        return None
    base = _quoted(repository).rstrip("/").removesuffix(".git")
    query = urlencode({"template": f"{form}.yml", "title": title, "run": run})
    return f"{base}/issues/new?{query}"


def _quoted(url: str) -> str:
    """Percent-encode every character that could end a Markdown link or an HTML attribute."""
    return quote(url, safe=":/%~@[]")


def model_page(digest: str) -> str:
    return f"serving/models/{hex_of(digest)}.html"


def cohort_page(key: str) -> str:
    return f"serving/cohorts/{hex_of(key)}.html"


def serving_run_page(digest: str) -> str:
    return f"serving/runs/{hex_of(digest)}.html"


def gpu_anchor(family: str) -> str:
    """Return the id of a GPU family's cohorts on a model's page."""
    return f"gpu-{slug(family)}"
