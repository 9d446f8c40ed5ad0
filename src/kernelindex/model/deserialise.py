"""Published JSON as the dataclasses that it was written from. Unknown fields are passed over."""

import dataclasses
import re
import sys
from collections.abc import Callable, Mapping
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from kernelindex.model.serialise import camel_case

_T = TypeVar("_T")
_Reader = Callable[[Any], Any]

_JSON_TYPES: dict[Any, tuple[str, tuple[type, ...]]] = {
    str: ("text", (str,)),
    bool: ("true or false", (bool,)),
    int: ("a whole number", (int,)),
    float: ("a number", (int, float)),
    dict: ("an object", (dict,)),
    list: ("a list", (list,)),
}
_LARGEST = {int: 2**53, float: sys.float_info.max}
_SURROGATE = re.compile("[\ud800-\udfff]")


class ShapeError(Exception):
    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.pointer: tuple[str | int, ...] = ()

    def below(self, key: str | int) -> "ShapeError":
        self.pointer = (key, *self.pointer)
        return self


def from_json(cls: type[_T], value: object) -> _T:
    """Raises ShapeError."""
    hint: Any = cls
    result: _T = _reader(hint)(value)
    return result


@cache
def _reader(hint: Any) -> _Reader:
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return lambda value: value
    if dataclasses.is_dataclass(hint):
        return _dataclass_reader(hint)
    if origin in (Union, UnionType):
        (read,) = (_reader(argument) for argument in arguments if argument is not NoneType)
        return lambda value: None if value is None else read(value)
    if origin is Mapping:
        read = _reader(arguments[1])
        return lambda value: {key: _at(key, read, item) for key, item in _checked(dict, value).items()}
    if origin is tuple:
        return _tuple_reader(_reader(arguments[0]), None if arguments[-1] is ... else len(arguments))
    if hint is str or origin is Literal:  # A later version may know more words than a Literal lists.
        return lambda value: value if type(value) is str and value.isascii() else _checked(str, value)
    return partial(_checked, hint)


def _dataclass_reader(cls: Any) -> _Reader:
    hints = get_type_hints(cls)
    fields = [(field, camel_case(field.name), _reader(hints[field.name])) for field in dataclasses.fields(cls)]

    def read(value: Any) -> Any:
        _checked(dict, value)
        found = {}
        for field, key, read_field in fields:
            if key in value:
                try:
                    found[field.name] = read_field(value[key])
                except ShapeError as error:
                    raise error.below(key) from None
            elif field.default is dataclasses.MISSING:  # One with a default may be newer than the index.
                raise ShapeError(f"has no `{key}`")
        return cls(**found)

    return read


def _tuple_reader(read_item: _Reader, length: int | None) -> _Reader:
    def read(value: Any) -> tuple[Any, ...]:
        if length not in (None, len(_checked(list, value))):
            raise ShapeError(f"is not a list of {length}")
        return tuple(_at(number, read_item, item) for number, item in enumerate(value))

    return read


def _checked(hint: Any, value: Any) -> Any:
    name, types = _JSON_TYPES[hint]
    if type(value) not in types or not _is_usable(hint, value):
        raise ShapeError(f"is not {name}")
    return value


def _is_usable(hint: Any, value: Any) -> bool:
    if hint is str:
        return bool(value.isascii() or not _SURROGATE.search(value))
    return bool(hint not in _LARGEST or abs(value) <= _LARGEST[hint])


def _at(key: str | int, read: _Reader, value: Any) -> Any:
    try:
        return read(value)
    except ShapeError as error:
        raise error.below(key) from None
