"""Converts other tools' names to the forms that manifests allow."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from kernelindex.format.fields import stated
from kernelindex.format.findings import RefusedError, shown
from kernelindex.format.kinds import API_VERSION
from kernelindex.format.manifests import Manifest, make_manifest
from kernelindex.format.parsing.documents import Document, Origin

MAX_TITLE = 200


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:100]


@lru_cache(maxsize=1024)  # The same few names come in every row of an import.
def token(text: str) -> str:
    """Convert text to a name such as `batch_size`. The name is empty if the text has no Latin letter or digit."""
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    unaccented = "".join(char for char in decomposed if not unicodedata.combining(char))
    folded = re.sub(r"[^a-z0-9]+", "_", unaccented).strip("_")
    if folded[:1].isdigit():
        return f"n_{folded}"
    return folded


def tokens(names: Iterable[str], origin: Origin) -> dict[str, str]:
    """Map each name to its token. Raises RefusedError if a token is empty, or two names have the same one."""
    by_token: dict[str, str] = {}
    for name in names:
        folded = token(name)
        if not folded:
            raise _name_error(name, "has no Latin letter or digit", origin)
        if folded in by_token:
            raise _name_error(name, f"and {shown(by_token[folded])} are both `{folded}`", origin)
        by_token[folded] = name
    return {name: folded for folded, name in by_token.items()}


def _name_error(name: str, problem: str, origin: Origin) -> RefusedError:
    message = f"The name {shown(name)} {problem}."
    hint = "Rename one: a manifest's names keep only letters and digits, in lower case."
    return RefusedError(origin.place().error("name-collision", message, hint))


def title_under(operation_title: str, label: str) -> str:
    """Return an implementation's title, in the form from which the index can recover the label."""
    title = f"{operation_title} · {label}"
    return title if len(title) <= MAX_TITLE else label


def model_aliases(tags: object) -> str | None:
    """Join the names in an operation's `model:` tags, as many as fit in a label. People search by them."""
    if not isinstance(tags, list):
        return None
    aliases = ""
    for tag in map(str, tags):
        if not tag.startswith("model:"):
            continue
        model = tag.removeprefix("model:")
        longer = f"{aliases} {model}".strip()
        if len(longer) <= MAX_TITLE:
            aliases = longer
    return aliases or None


def build_variants(command: str | None) -> list[dict[str, Any]] | None:
    """Return the build variants of an implementation that `command` installs, or None without a command."""
    if not command:
        return None
    kind = "pip" if re.search(r"\bpip3? install\b", command) else "source"
    return [{"name": "default", "install": {"kind": kind, "command": command}}]


def named_manifest(kind: str, name: str, title: str, spec: dict[str, Any], origin: Origin, **metadata: Any) -> Manifest:
    """Make a manifest, with its name and title fitted to the schema. Raises RefusedError if it is invalid."""
    metadata = stated({"name": slug(name) or "unnamed", "title": title[:MAX_TITLE], **metadata})
    value = {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}
    return make_manifest(Document(value, origin))
