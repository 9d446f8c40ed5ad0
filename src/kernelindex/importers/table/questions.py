"""Settles what a table leaves in doubt, or refuses it with a command for each reading."""

import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from kernelindex.format.findings import Finding, Place, RefusedError, shown
from kernelindex.importers.sheets import Numerals
from kernelindex.importers.table import cells as vocabulary
from kernelindex.importers.table.cells import gpu_in, looks_like_size, names_several_operations, words
from kernelindex.importers.table.grid import Grid, unclear
from kernelindex.importers.table.roles import Column, Content, Layout, headings, size_flags

Flags = Mapping[str, Sequence[str] | None]
"""Flags with their values. A switch has no values, and None takes a flag away."""

_MAX_ANSWERS = 6

# The search for a ratio tries every three columns.
_MAX_COLUMNS_FOR_RATIO = 12


class AmbiguousError(RefusedError):
    """A question that only the user can answer.

    `answers` maps the start of a sentence, such as "If it is a size", to the flags that say so.
    """

    def __init__(self, place: Place, message: str, answers: Mapping[str, Flags]) -> None:
        self._place = place
        self._message = message
        self._answers = list(answers.items())[:_MAX_ANSWERS]
        super().__init__(self.finding({}, {}))

    def finding(self, typed: Flags, blanks: Flags) -> Finding:
        """Return the question, with commands that keep the flags that the user has `typed`.

        `blanks` are the flags that every reading needs, each with the word that marks where its value goes.
        """
        sentences = []
        for condition, flags in self._answers:
            sentences.append(f"{condition}, run `{_command(self._place.path, {**typed, **blanks, **flags})}`.")
        if any(blanks.values()):
            sentences.append("First replace the words in capitals.")
        return self._place.error("unclear-table", self._message, " ".join(sentences))


def _command(path: str, flags: Flags) -> str:
    if path.startswith("-"):
        path = str(Path(path).absolute())
    command = ["kernelindex", "import", "table", path]
    for flag, values in flags.items():
        if values is None:
            continue
        if not values:
            command.append(flag)
        for value in values:
            command += [flag, value]
    return shlex.join(command)


# Whether the kernels are the columns or the rows.


def with_kernel_column(layout: Layout, candidates: Sequence[Column]) -> Layout:
    """Return the layout with its column of kernels' names, if it has one. Raises AmbiguousError.

    `candidates` are the columns that seem to hold such names, or the one that --kernel-column names.
    """
    if layout.named.kernel_names:
        _refuse_several_gpus(layout, candidates)
        return replace(layout, kernel_names=candidates[0])
    labels = {words(column.label) for column in layout.kernels}
    # A column that repeats the headings names each row's winner.
    candidates = [column for column in candidates if not labels.issuperset(map(words, column.cells))]
    _refuse_several_gpus(layout, candidates)

    if not candidates:
        refuse_hidden_kernels(layout)
        return layout
    if _headings_name_kernels(layout):
        if layout.named.sizes and layout.named.figures:
            return layout
        message = f"The kernels could be the columns, or the rows of {shown(candidates[0].heading)}."
        raise _rows_question(message, "If the columns are kernels", layout, candidates)
    if len(candidates) > 1:
        message = f"Each of {', '.join(map(shown, headings(candidates)))} could hold the kernels' names."
        raise _rows_question(message, None, layout, candidates)
    (column,) = candidates
    if column.content is not Content.TEXT:
        message = f"The numbers in {shown(column.heading)} could be kernels or sizes."
        raise _rows_question(message, "If they are sizes", layout, candidates)
    has_column_of_operations = any(names_several_operations(size.cells) for size in layout.sizes)
    if names_several_operations(column.cells) and not has_column_of_operations:
        message = f"The rows of {shown(column.heading)} seem to be different operations, which must not compete."
        raise _rows_question(message, "If each is an operation of its own", layout, candidates)
    return replace(layout, kernel_names=column)


def _headings_are_sizes(layout: Layout) -> bool:
    return all(looks_like_size(column.label) for column in layout.kernels)


def _headings_name_kernels(layout: Layout) -> bool:
    if layout.across or _headings_are_sizes(layout):
        return False
    return not all(vocabulary.WHERE_TIMED.fullmatch(words(column.label)) for column in layout.kernels)


def _headings_name_rivals(layout: Layout) -> bool:
    """Tell whether the headings are surely kernels. `Cost (ms)` beside `Rate (GB/s)` may be two metrics."""
    if all(vocabulary.TUNING.search(words(column.label)) for column in layout.kernels):
        return True  # Such as BLOCK=64 and BLOCK=128.
    if not _headings_name_kernels(layout):
        return False
    quantities = {column.quantity for column in layout.kernels}
    is_known = any(vocabulary.KERNEL_NAME.search(words(column.label)) for column in layout.kernels)
    return is_known or len(quantities) < len(layout.kernels)


def refuse_hidden_kernels(layout: Layout) -> None:
    """Raise AmbiguousError if the headings may not be kernels, and a column of sizes may hold them."""
    if _headings_name_rivals(layout):
        return
    texts = [
        size for size in layout.sizes if size.content is Content.TEXT and not all(map(looks_like_size, size.cells))
    ]
    if layout.named.sizes:
        for column in texts:
            if vocabulary.PROVIDERS.fullmatch(words(column.heading)) and not names_several_operations(column.cells):
                message = (
                    f"The column {shown(column.heading)} names kernels. As a size, it would keep them from competing."
                )
                raise _rows_question(message, None, layout, [column])
        return

    unnamed = [column for column in texts if not vocabulary.SIZE.search(words(column.name))]
    if _headings_are_sizes(layout) and not layout.across:
        message = f"Headings such as {shown(layout.kernels[0].heading)} could be sizes or kernels."
        answers = _rows_as_kernels(layout, texts)
        answers["If they are a second size of one kernel"] = {"--across": ["size2"], **size_flags(layout.sizes)}
        answers["If they are kernels"] = size_flags(layout.sizes)
        if layout.sizes:
            raise AmbiguousError(layout.header, message, answers)
    elif unnamed:
        message = f"The rows of {shown(unnamed[0].heading)} could be kernels, or cases of one kernel."
        raise _rows_question(message, "If they are cases or operations", layout, unnamed)


def _rows_question(
    message: str, other_reading: str | None, layout: Layout, candidates: Sequence[Column]
) -> AmbiguousError:
    """Ask which of the candidates names the kernels. In the `other_reading`, none does."""
    answers = _rows_as_kernels(layout, candidates)
    if other_reading:
        answers[other_reading] = size_flags(layout.sizes, candidates)
    return AmbiguousError(layout.header, message, answers)


def _rows_as_kernels(layout: Layout, candidates: Sequence[Column]) -> dict[str, Flags]:
    answers: dict[str, Flags] = {}
    for column in candidates:
        flags: Flags = {"--kernel-column": [column.heading]}
        if layout.named.sizes:
            flags = {**flags, **size_flags({*layout.sizes, *candidates} - {column})}
        answers[f"If the rows of {shown(column.heading)} are kernels that compete"] = flags
    return answers


def _refuse_several_gpus(layout: Layout, candidates: Sequence[Column]) -> None:
    """Raise AmbiguousError if the columns of figures seem to come from different GPUs."""
    if layout.named.figures or _headings_are_sizes(layout):
        return
    by_gpu: dict[str, list[Column]] = {}
    for column in layout.kernels:
        if gpu := gpu_in(column.label):
            by_gpu.setdefault(gpu, []).append(column)
    if len(by_gpu) < 2:
        return
    answers: dict[str, Flags] = {}
    rows_are_kernels = {"--kernel-column": headings(candidates)} if len(candidates) == 1 else {}
    for gpu, columns in list(by_gpu.items())[:4]:
        flags: dict[str, list[str] | None] = {"--column": headings(columns), "--gpu": [gpu], "--env": None}
        if len({column.label for column in columns}) == 1:
            flags.update(rows_are_kernels)
        answers[f"For the {gpu}"] = flags
    answers["If all were measured on one GPU"] = {"--column": headings(layout.kernels), **rows_are_kernels}
    message = f"The columns name different GPUs: {', '.join(by_gpu)}. Import one at a time."
    raise AmbiguousError(layout.header, message, answers)


# The columns whose headings do not say what they hold.


def with_unknown_columns(layout: Layout, unknown: Sequence[Column], names: Sequence[Column]) -> Layout:
    """Add the unknown columns that can only be figures. Raises AmbiguousError for those that could be something else.

    `names` are the columns that seem to hold kernels' names.
    """
    texts = [column for column in unknown if column.content is Content.TEXT]
    numbers = [column for column in unknown if column not in texts]
    has_names = bool(names or layout.metric_names)

    if any(column.states_a_quantity for column in layout.kernels):
        # Beside columns that say what they measure, one that does not is no kernel without the user's word.
        figures = list(layout.kernels)
        doubtful = [column for column in numbers if column.content is Content.WHOLE_NUMBERS]
        fractions = [column for column in numbers if column.content is Content.FRACTIONS]
    else:
        candidates = sorted([*layout.kernels, *numbers], key=lambda column: column.position)
        has_keys = bool(layout.sizes) or has_names
        doubtful = [column for column in numbers if _could_be_size(column, candidates, layout, has_keys)]
        if (
            not doubtful
            and not layout.named.sizes
            and numbers
            and _first_could_be_size(numbers[0], candidates, layout, has_keys)
        ):
            doubtful = numbers[:1]
        figures = [column for column in candidates if column not in doubtful]
        fractions = []

    last_figure = max((column.position for column in figures), default=0)
    doubtful_texts = [column for column in texts if column.position < last_figure and not layout.named.sizes]
    if doubtful_texts:
        raise _text_question(doubtful_texts, layout, figures, names)
    if doubtful or fractions:
        raise _number_question(doubtful or fractions, layout, figures)
    return replace(layout, kernels=tuple(figures))


def refuse_no_figures(layout: Layout, columns: Sequence[Column]) -> None:
    if layout.kernels:
        return
    message = "No column seems to hold kernels' times, rates or memory."
    numeric = [column for column in columns[1:] if column.content in (Content.WHOLE_NUMBERS, Content.FRACTIONS)]
    if not numeric:
        raise unclear(layout.header, message, "Import a table of measured figures: speed-ups cannot be ranked.")
    answers = {f"If they are in {', '.join(map(shown, headings(numeric)))}": {"--column": headings(numeric)}}
    raise AmbiguousError(layout.header, message, answers)


def refuse_unnamed_ratio(layout: Layout, grid: Grid, numerals: Numerals) -> None:
    """Raise AmbiguousError if a column with no unit is, in every row, one earlier column divided by another."""
    columns = [column for column in layout.kernels if not column.states_a_quantity]
    if len(columns) > _MAX_COLUMNS_FOR_RATIO:
        return
    for first, second, last in combinations(columns, 3):
        if _is_ratio(last, first, second, grid, numerals) or _is_ratio(last, second, first, grid, numerals):
            message = (
                f"The column {shown(last.heading)} is the ratio of {shown(first.heading)} and {shown(second.heading)}."
            )
            answers = {
                "To leave it out": {"--column": headings(set(layout.kernels) - {last})},
                "If it is a kernel": {"--column": headings(layout.kernels)},
            }
            raise AmbiguousError(layout.header, message, answers)


def _is_ratio(result: Column, top: Column, bottom: Column, grid: Grid, numerals: Numerals) -> bool:
    matches = 0
    for row in grid.rows:
        ratio, above, below = (numerals.value(row.cells[column.position]) for column in (result, top, bottom))
        if not ratio or not above or not below:
            continue
        rounding = 0.5 * 10 ** -max(numerals.decimals(row.cells[result.position]), 1)
        if not math.isclose(ratio, above / below, rel_tol=0.02, abs_tol=rounding):
            return False
        matches += 1
    return matches > 1


def _could_be_size(column: Column, candidates: Sequence[Column], layout: Layout, has_keys: bool) -> bool:
    """Tell whether a column among the `candidates` for figures could be a size. N must not take 4096 ms."""
    if column.content is not Content.WHOLE_NUMBERS or len(candidates) == 1 or looks_like_size(column.label):
        return False
    if vocabulary.KERNEL_NAME.search(words(column.name)):
        return False
    if layout.named.sizes:
        return bool(vocabulary.SIZE.search(words(column.name)))
    if any(column.cells == size.cells for size in layout.sizes):
        return True
    earlier = candidates[: candidates.index(column)]
    only_whole_before = all(other.content is Content.WHOLE_NUMBERS for other in earlier)
    comes_before_figures = column is not candidates[-1] and only_whole_before
    others_differ = any(other.content is Content.FRACTIONS for other in candidates)
    # Measured figures are not whole in row after row while their neighbours are fractions.
    always_differs = others_differ and (len(column.cells) > 2 or not has_keys)
    # One of these signs alone is too weak.
    return sum([comes_before_figures, len(column.name) == 1, others_differ, always_differs]) >= 2


def _first_could_be_size(first: Column, candidates: Sequence[Column], layout: Layout, has_keys: bool) -> bool:
    """Tell whether the table's first column could be a size, although its heading does not say so."""
    if first.position != 0 or len(candidates) == 1 or vocabulary.KERNEL_NAME.search(words(first.name)):
        return False
    last_size = max((size.position for size in layout.sizes), default=0)
    return not has_keys or 0 < last_size < candidates[1].position


def _number_question(doubtful: Sequence[Column], layout: Layout, figures: Sequence[Column]) -> AmbiguousError:
    message = f"The column {shown(doubtful[0].heading)} could be a size or a kernel."
    subject = "it is"
    if len(doubtful) > 1:
        message += f" So could {', '.join(shown(column.heading) for column in doubtful[1:6])}."
        subject = "each is"
    answers: dict[str, Flags] = {
        f"If {subject} a size": size_flags(layout.sizes, doubtful),
        f"If {subject} a kernel": {"--column": headings(figures, doubtful)},
    }
    if figures:
        answers[f"If {subject} neither"] = {"--column": headings(figures)}
    return AmbiguousError(layout.header, message, answers)


def _text_question(
    texts: Sequence[Column], layout: Layout, figures: Sequence[Column], names: Sequence[Column]
) -> AmbiguousError:
    column = texts[0]
    message = f"The column {shown(column.heading)} could be a size, or hold kernels' names, or be a remark."
    answers: dict[str, Flags] = {"If it is a size": size_flags(layout.sizes, texts)}
    if len(texts) > 1:
        answers = {f"If {', '.join(map(shown, headings(texts)))} are sizes": size_flags(layout.sizes, texts)}
    answers["If it names kernels"] = {"--kernel-column": [column.heading], **size_flags(layout.sizes, names, texts[1:])}
    answers["If it is a remark"] = {"--column": headings(figures)}
    return AmbiguousError(layout.header, message, answers)
