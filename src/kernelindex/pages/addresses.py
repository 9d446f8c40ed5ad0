"""Addresses that leave the site, or are used outside it."""

import re
from urllib.parse import quote, urlencode

from kernelindex.model.index import Header


def absolute(path: str, site: Header) -> str:
    """Without a baseUrl it stays as it is, for the browser or the feed's reader to complete."""
    return f"{_quoted(site.base_url).rstrip('/')}/{path}" if site.base_url else path


def issue_form(repository: str | None, form: str, title: str, run: str) -> str | None:
    """One of the forms that `init` writes, filled in. GitLab and Bitbucket have none."""
    if not repository or re.search("gitlab|bitbucket", repository.split("/")[2]):
        return None
    query = urlencode({"template": f"{form}.yml", "title": title, "run": run})
    return f"{_quoted(repository).rstrip('/').removesuffix('.git')}/issues/new?{query}"


def _quoted(url: str) -> str:
    """With nothing left that could end a Markdown link or an attribute."""
    return quote(url, safe=":/%~@[]")
