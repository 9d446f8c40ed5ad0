"""Bounds on what is read, all far above real use."""

from dataclasses import dataclass

MIB = 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 1_000_000
"""The most values in one file or line. A size limit is not enough: two bytes can take hundreds in memory."""
MAX_FINDINGS = 1000
MAX_ARTIFACT_BYTES = MIB


@dataclass(frozen=True)
class Limits:
    subject: str
    max_bytes: int
    max_aliases: int
    max_expansion: int
    """How much YAML aliases may copy. Each copied value counts 16, plus the length of its text."""
    advice: str


STORED = Limits("a stored manifest", MIB, 100, MIB, "Move bulk data into an artifact, or link to it.")
SUBMISSION = Limits("a submission", 16 * MIB, 10_000, 8 * MIB, "Split it into several files.")
