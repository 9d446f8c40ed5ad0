"""How what people type is matched with what an index says."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

from kernelindex.model.dtypes import plain_dtype
from kernelindex.model.index import CatalogEntry


def squashed(text: str) -> str:
    """`rms_norm`, `RMSNorm` and `rms-norm` are one."""
    return "".join(filter(str.isalnum, text.casefold()))


def relevance(words: Sequence[str], entry: CatalogEntry) -> int | None:
    """None unless each word is part of a term. Lowest where the words are its name, start that, or are another term."""
    wanted, terms = [squashed(word) for word in words], [squashed(term) for term in entry.terms]
    if not all(word and any(word in term for term in terms) for word in wanted):
        return None
    whole, names = "".join(wanted), (squashed(entry.name), squashed(entry.title))
    return [whole in names, any(name.startswith(whole) for name in names), whole in terms, True].index(True)


def is_machine(asked: str, described: str) -> bool:
    """By whole words, so that `a10` is no A100 and `b200` no GB200. Neighbours may run together: `rtx4090`."""
    words = re.findall(r"[^\W_]+", described.casefold())[:32]
    runs = {"".join(words[start:end]) for start, end in combinations(range(len(words) + 1), 2)}
    parts = re.findall(r"[^\W_]+", asked.casefold())
    return squashed(asked) in runs or (bool(parts) and runs.issuperset(parts))


def has_dtype(asked: str, stated: Iterable[str]) -> bool:
    """`fp8` covers `fp8_e4m3`."""
    wanted = plain_dtype(asked)
    return any(found == wanted or found.startswith(f"{wanted}_") for found in map(plain_dtype, stated))


def permits(accepted: Collection[str], expression: str | None) -> bool:
    """Whether a valid SPDX expression can be met with those licences alone. An exception only grants more."""
    if expression is None:
        return False
    names = {name.casefold() for name in accepted}
    if expression.casefold() in names:
        return True
    # A stack of frames, each the result of its earlier alternatives and of the one that is being read.
    frames = [[False, True]]
    for token in re.findall(r"[()]|[^\s()]+", re.sub(r"\s+WITH\s+[^\s()]+", "", expression)):
        if token == "(":
            frames.append([False, True])
        elif token == "OR":
            frames[-1] = [any(frames[-1]), True]
        elif token != "AND":
            holds = any(frames.pop()) if token == ")" and frames[1:] else token.casefold() in names
            frames[-1][1] &= holds
    return bool(expression.strip()) and len(frames) == 1 and any(frames[0])
