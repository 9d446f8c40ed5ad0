"""A report as blocks that any format can draw, and their form in a terminal. Blocks hold raw text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kernelindex.cli.findings import show_finding
from kernelindex.cli.terminal import say, table
from kernelindex.model.findings import Finding


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2
    colour: str | None = None


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    right_aligned: Sequence[str] = ()


@dataclass(frozen=True)
class Findings:
    items: Sequence[Finding]


Block = Heading | Paragraph | Bullets | Table | Findings


def height(blocks: Iterable[Block]) -> int:
    """In lines, with a blank one after each block, as Markdown needs."""

    def lines(block: Block) -> int:
        if isinstance(block, Table):
            return len(block.rows) + 2
        return len(block.items) if isinstance(block, Bullets | Findings) else 1

    return sum(lines(block) + 1 for block in blocks)


def show_blocks(blocks: Iterable[Block]) -> None:
    for block in blocks:
        match block:
            case Heading(text, level, colour):
                if level > 1:
                    say()
                say(text, colour or ("cyan" if level == 2 else None))
            case Paragraph(text):
                say(text)
            case Bullets(items):
                for item in items:
                    say(f"- {item}")
            case Table(header, rows, right_aligned):
                table(header, rows, right_aligned, indent="  ")
            case Findings(findings):
                for finding in findings:
                    show_finding(finding)
