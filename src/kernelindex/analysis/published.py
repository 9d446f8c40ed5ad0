"""What an answer may read of a published index. `index.reader` provides it, from a folder or an address."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from kernelindex.format.findings import Place, RefusedError, SetupError
from kernelindex.format.published.index import Catalog, CatalogEntry, Group, OperationGroups
from kernelindex.format.published.paths import CATALOG

if TYPE_CHECKING:  # It is slow to import, and a search reads no dossier.
    from kernelindex.format.published.dossier import Dossier

_Item = TypeVar("_Item")
_Read = TypeVar("_Read")


class IndexReader(Protocol):
    @property
    def catalog(self) -> Catalog: ...

    @property
    def groups(self) -> tuple[Group, ...]:
        """Every group. This reads the index's largest file."""

    def operation(self, entry: CatalogEntry) -> OperationGroups: ...

    def dossier(self, digest: str) -> "Dossier": ...

    def each(self, read: Callable[[_Item], _Read], items: Iterable[_Item]) -> Iterator[_Read]:
        """Yield `read(item)` for each item, in order."""


def refuse_early_index(catalog: Catalog, question: str) -> None:
    """Raise SetupError for an index that names no computations and no kernels, where the answer would be wrong."""
    if catalog.computation_table is None:
        message = f"This index is too old for {question}: it names no computations and no kernels."
        hint = "Build it again with this version of the tool, or ask in a clone of its registry."
        raise SetupError(Place(CATALOG).error("old-index", message, hint))


def not_found(asked: str, message: str, hint: str) -> RefusedError:
    """Return the error for a name that the index does not know."""
    return RefusedError(Place(asked or '""').error("not-found", message, hint))


def shared_fields(value: object, base: type) -> dict[str, Any]:
    """Return the fields that a published value has from the dataclass `base`, for another class with that base."""
    return {field.name: getattr(value, field.name) for field in fields(base)}
