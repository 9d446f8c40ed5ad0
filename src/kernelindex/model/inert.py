"""Strangers' text, in forms that no terminal or job log takes for a command."""

import json

from kernelindex.model.serialise import json_fields


def inert(text: str) -> str:
    """One line with no terminal escape, and nothing that GitHub Actions would take for a workflow command."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
    text = text.replace("##[", "##\\[")
    return text.replace("::", ":\\:", 1) if text.lstrip().startswith("::") else text


def inert_json(value: object, indent: int | None = None) -> str:
    """In ASCII, which any locale can print. `##[` can stand only inside a string, where an escape means the same."""
    return json.dumps(value, default=json_fields, indent=indent).replace("##[", "##\\u005b")
