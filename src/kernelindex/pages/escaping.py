"""Strangers' text and addresses, in forms that are only ever read. Markup is escaped by the templates."""

import re
from typing import Any

import orjson
from markupsafe import Markup, escape

# What XML cannot hold, and the controls that reverse the text after them, figures included.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_WEB_ADDRESS = re.compile(r"https?://[^\s/\\]\S*")


def showable(value: Any) -> Any:
    """Everything that a template prints comes through here."""
    if type(value) is str and not value.isprintable():
        return _UNSHOWABLE.sub("\ufffd", value)
    return value


def is_web_address(text: object) -> bool:
    """Only these become links."""
    return isinstance(text, str) and text.isprintable() and _WEB_ADDRESS.fullmatch(text) is not None


def breakable(name: str) -> Markup:
    """A long name such as gemm_n4096_k4096 wraps between its parts, and never inside a number."""
    return Markup(str(escape(showable(name))).replace("_", "_<wbr>"))


def json_listing(value: object) -> Markup:
    """For the inside of an element. Copied from there, it has the same digests."""
    listing = orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
    text = _UNSHOWABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", listing)
    return Markup(text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))  # Quotes would double its size.
