"""Finds the manifests in a run page that was saved as text."""

import json
import re
from dataclasses import replace

from kernelindex.manifest.text import Text

_BUNDLE_START = re.compile(r'\{\s*"(?:run|protocol|environment)"\s*:')
_PROSE = re.compile(r"^(?!---)[ \t]*[^\s#%\[]", re.MULTILINE)
_DECODER = json.JSONDecoder(parse_int=str)


def bundles_in_page(text: Text) -> Text | None:
    """The page with its prose blanked out, which keeps every line and column; None if this is no page."""
    content = text.content
    start = _BUNDLE_START.search(content)
    if not start or content.lstrip().startswith(("{", "[")) or not _PROSE.search(content, 0, start.start()):
        return None
    prose, bundles, offset = [], [], 0
    while start:
        prose.append(content[offset : start.start()])
        offset = _end_of_json(content, start.start())
        bundles.append(content[start.start() : offset])
        start = _BUNDLE_START.search(content, offset)
    if any("apiVersion" in part for part in (*prose, content[offset:])):
        return None  # YAML with other manifests in it, which blanking would lose.
    blanked = (re.sub(r"[^\n]", " ", before) + bundle for before, bundle in zip(prose, bundles, strict=True))
    return replace(text, content="".join(blanked))


def _end_of_json(content: str, start: int) -> int:
    try:
        return _DECODER.raw_decode(content, start)[1]
    except (ValueError, RecursionError):
        return len(content)  # The strict reader says what is wrong, and where.
