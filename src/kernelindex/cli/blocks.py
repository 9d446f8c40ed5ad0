"""A report as blocks that any format can draw, and their form in a terminal. Blocks hold raw text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from kernelindex.cli.findings import show_finding
from kernelindex.cli.terminal import say, table
from kernelindex.model.findings import Finding

_MIN_NAME_WIDTH = 16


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
class Facts:
    """By name. One with no value is left out."""

    values: Mapping[str, object]

    @property
    def items(self) -> list[tuple[str, str]]:
        return [(name, str(value)) for name, value in self.values.items() if value]


@dataclass(frozen=True)
class Findings:
    items: Sequence[Finding]


Block = Heading | Paragraph | Bullets | Table | Facts | Findings


def height(blocks: Iterable[Block]) -> int:
    """In lines, with a blank one after each block, as Markdown needs."""

    def lines(block: Block) -> int:
        if isinstance(block, Table):
            return len(block.rows) + 2
        return len(block.items) if isinstance(block, Bullets | Facts | Findings) else 1

    return sum(lines(block) + 1 for block in blocks)


def _show_facts(items: Sequence[tuple[str, str]]) -> None:
    width = max([_MIN_NAME_WIDTH, *(len(name) for name, _ in items)])
    for name, value in items:
        say(f"  {name.ljust(width)}  {value}")


def show_blocks(blocks: Iterable[Block]) -> None:
    for block in blocks:
        match block:
            case Heading(text, level, colour):
                if level > 1:
                    say()
                say(text, colour or ("cyan" if level == 2 else None), bold=level == 1)
            case Paragraph(text):
                say(text)
            case Bullets(items):
                for item in items:
                    say(f"- {item}")
            case Table(header, rows, right_aligned):
                table(header, rows, right_aligned, indent="  ")
            case Facts():
                _show_facts(block.items)
            case Findings(findings):
                for finding in findings:
                    show_finding(finding)
