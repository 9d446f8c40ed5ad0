"""Changes to an input that keep most of its structure, so that they reach past a parser's first check."""

import json
import re

from kernelindex.format.fields import with_value
from tests.format.test_schemas import walk

NUMBERS = ("0", "-1", "0.5", "1e308", "1e-320", "1e999", "nan", "9007199254740991", "9" * 30, "9" * 5000, "²", "٣")
WORDS = ("", " ", "-", "_", "/", "..", "true", "µs", "İ", "漢", "\x1b[0m", "\x00", '"', "(", "[", "|", "a" * 300)
VALUES = (*NUMBERS, *WORDS, None, True, 0, -1, 1, 0.5, 1e-320, 1e308, 2**53 - 1, 2**64, [], {}, [[]], [None], "\ud800")
# Enough for a pattern of quadratic cost to take seconds.
LONG = 40_000


def mutated(data, rng):
    """Return the bytes with one to three changes."""
    text = data.decode(errors="replace")
    for _ in range(rng.choice((1, 1, 2, 3))):
        change = rng.choice((_other_value, _other_value, _other_token, _other_token, _moved_line, _repeated_token))
        text = change(text, rng)
    return text.encode(errors="replace")


def _other_value(text, rng):
    """Replace a value in JSON, or in one line of JSON Lines."""
    parts = text.splitlines() if "}\n{" in text else [text]
    position = rng.randrange(len(parts))
    try:
        document = json.loads(parts[position])
        pointer = rng.choice([pointer for pointer, _ in walk(document) if pointer])
    except (ValueError, IndexError, RecursionError):
        return _other_token(text, rng)
    parts[position] = json.dumps(with_value(document, pointer, rng.choice(VALUES)))
    return "\n".join(parts)


def _tokens(text):
    return re.findall(r"[\w.]+|\W", text) or [""]


def _other_token(text, rng):
    tokens = _tokens(text)
    words = [position for position, token in enumerate(tokens) if token[:1].isalnum()]
    position = rng.choice(words) if words and rng.random() < 0.8 else rng.randrange(len(tokens))
    tokens[position] = rng.choice(rng.choice((NUMBERS, WORDS, tokens)))
    return "".join(tokens)


def _moved_line(text, rng):
    """Drop a line, double it, or put it elsewhere."""
    lines = text.split("\n")
    line = lines.pop(rng.randrange(len(lines)))
    for _ in range(rng.randrange(3)):
        lines.insert(rng.randrange(len(lines) + 1), line)
    return "\n".join(lines)


def _repeated_token(text, rng):
    tokens = _tokens(text)
    start = rng.randrange(len(tokens))
    piece = rng.choice(("".join(tokens[start : start + rng.randint(1, 4)]), " ", "1")) or " "
    tokens.insert(start, piece * (LONG // len(piece)) + rng.choice(("", "!")))
    return "".join(tokens)
