"""Settles what each column holds, from the user's flags and the table's evidence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from kernelindex.format.findings import SetupError, choose_from, shown, wrong_argument
from kernelindex.format.units import BETTER, unit_of
from kernelindex.importers.sheets import Numerals
from kernelindex.importers.table import questions
from kernelindex.importers.table.cells import KERNEL_NAME, MEMORY, PASSES, TIME, WHERE_TIMED, plain, quantity_of, words
from kernelindex.importers.table.grid import Grid, unclear
from kernelindex.importers.table.questions import AmbiguousError, Flags
from kernelindex.importers.table.roles import Column, Content, Layout, Named, Role, describe_columns, headings, role_of

CENTRAL_STATISTICS = (None, "mean", "median")


def sort_columns(
    grid: Grid,
    numerals: Numerals,
    sizes: Sequence[str],
    only: Sequence[str],
    kernel_column: str | None,
    across: str | None,
) -> Layout:
    """Sort the columns by what they hold. Raises RefusedError.

    The last four arguments are what --x, --column, --kernel-column and --across give.
    """
    columns = describe_columns(grid, numerals)
    roles = {column: role_of(column, columns) for column in columns}
    named_sizes = _named(columns, sizes, "--x")
    rest = [column for column in columns if column not in named_sizes]
    named_kernels = _named(rest, [kernel_column] if kernel_column else [], "--kernel-column")
    if len(named_kernels) > 1:
        raise wrong_argument("--kernel-column", "This names several columns.", "Name one, and give the others to --x.")
    named_figures = _named([column for column in rest if column not in named_kernels], only, "--column")
    named = Named(bool(named_sizes), bool(named_figures), bool(named_kernels))

    for column, role in roles.items():
        if column in named_sizes:
            roles[column] = Role.SIZE
        elif column in named_kernels:
            roles[column] = Role.KERNEL_NAMES
        elif column in named_figures:
            roles[column] = Role.FIGURES
        else:
            roles[column] = _role_beside_flags(role, named)
    if not named.sizes and columns[0] not in (*named_kernels, *named_figures):
        roles[columns[0]] = _role_of_first(columns[0], roles)

    def having(wanted: Role) -> tuple[Column, ...]:
        return tuple(column for column, role in roles.items() if role is wanted)

    layout = Layout(
        header=grid.header.place,
        named=named,
        sizes=having(Role.SIZE),
        kernels=having(Role.FIGURES),
        others=(),
        metric_names=having(Role.METRIC_NAMES),
        gpu_names=next(iter(having(Role.GPU_NAMES)), None),
        checks=having(Role.CHECK),
        across=across,
    )
    candidates = having(Role.KERNEL_NAMES)
    if not candidates and any(column.states_a_quantity for column in layout.kernels):
        # This is asked first, since the answers to the other questions would name that column as a size.
        questions.refuse_hidden_kernels(layout)
    if not named.figures:
        layout = questions.with_unknown_columns(layout, having(Role.UNKNOWN), candidates)
        questions.refuse_no_figures(layout, columns)
        questions.refuse_unnamed_ratio(layout, grid, numerals)
    layout = questions.with_kernel_column(layout, candidates)

    used = {*layout.sizes, *layout.kernels, *layout.metric_names, layout.kernel_names, layout.gpu_names}
    return replace(layout, others=tuple(column for column in columns if column not in used))


def _role_beside_flags(role: Role, named: Named) -> Role:
    """Return the role of a column that no flag names. A flag names every column of its kind."""
    if role is Role.KERNEL_NAMES and named.kernel_names:
        role = Role.SIZE
    if role is Role.SIZE and named.sizes:
        return Role.UNKNOWN
    if role is Role.FIGURES and named.figures:
        return Role.NOT_NEEDED
    return role


def _role_of_first(first: Column, roles: dict[Column, Role]) -> Role:
    """Return the role of the first column. It holds sizes, unless something speaks against that."""
    role = roles[first]
    others = {column: role for column, role in roles.items() if column != first}
    has_sizes = Role.SIZE in others.values()
    has_names = not {Role.KERNEL_NAMES, Role.METRIC_NAMES}.isdisjoint(others.values())
    if KERNEL_NAME.search(words(first.heading)):
        return role
    if role is Role.UNKNOWN and first.content is Content.TEXT:
        return Role.SIZE
    if role is Role.UNKNOWN and first.content is Content.WHOLE_NUMBERS:
        if has_names and len(first.cells) > 1 and _counts_up(first):
            return Role.NOT_NEEDED
        # With sizes elsewhere, this could be a kernel whose figures happen to be whole.
        figures = [column for column, role in others.items() if role is Role.FIGURES]
        could_be_kernel = has_sizes and not any(column.states_a_quantity for column in figures)
        return Role.UNKNOWN if could_be_kernel else Role.SIZE
    if has_sizes or has_names:
        return role
    if role is Role.UNKNOWN and all(column.quantity for column in others):
        return Role.SIZE
    if role is Role.NOT_NEEDED and not first.quantity:
        return Role.SIZE
    is_only_memory = not any(column.quantity == MEMORY for column in others)
    units = first.quantity | first.cell_units
    if role is Role.FIGURES and units and units <= MEMORY and is_only_memory:
        return Role.SIZE
    return role


def _counts_up(column: Column) -> bool:
    return all(cell in (str(number), str(number + 1)) for number, cell in enumerate(column.cells))


def _named(columns: Sequence[Column], names: Sequence[str], flag: str) -> list[Column]:
    """Return the columns that `flag` names. A value that is not a column's name is split at commas."""
    wanted = []
    for name in names:
        parts = [name] if _called(columns, name) else name.split(",")
        for part in parts:
            found = _called(columns, part)
            if not found:
                hint = choose_from(part, [column.heading for column in columns])
                raise wrong_argument(flag, f"The table has no such column: {shown(part)}.", hint)
            wanted += found
    return [column for column in columns if column in wanted]


def _called(columns: Sequence[Column], name: str) -> list[Column]:
    """Return the columns with this heading, or else those of the kernel with this name."""
    text = plain(name).casefold()
    exact = [column for column in columns if text in (column.name.casefold(), column.heading.casefold())]
    return exact or [column for column in columns if text and text == column.label.casefold()]


# Narrowing the columns of figures to one for each kernel and metric.


def stated_unit(written: str | None) -> str | None:
    """Return the unit that --unit gives. Raises SetupError if it is unknown."""
    if written is None:
        return None
    if unit := unit_of(written):
        return unit
    raise wrong_argument("--unit", f"{shown(written)} is no unit that can be ranked.", choose_from(written, BETTER))


def unit_conflict(unit: str, text: str) -> SetupError:
    """Return the error for a --unit that a heading contradicts."""
    message = f"--unit is {unit}, but the header says {shown(text)}."
    return wrong_argument("--unit", message, "Leave --unit out: the table's own units are used.")


def choose_figures(layout: Layout, unit: str | None, statistic: str | None) -> Layout:
    """Move the columns that give no run to `others`, by the values of --unit and --statistic. Raises RefusedError."""
    kept = list(layout.kernels)
    if layout.kernel_names:
        kept = [_without_place(column) for column in kept]
    if not layout.named.figures:
        kept = [column for column in kept if not _is_spread(column, kept)]
        kept = _with_an_owner(kept, layout)
    kept = _in_unit(kept, unit) if unit else _with_known_unit(kept, layout.named.figures)
    kept = _with_passes(kept)
    kept = _one_for_each_kernel(kept, statistic, layout)
    dropped = [column for column in layout.kernels if column not in kept]
    others = sorted([*layout.others, *dropped], key=lambda column: column.position)
    return replace(layout, kernels=tuple(kept), others=tuple(others))


def _without_place(column: Column) -> Column:
    if WHERE_TIMED.fullmatch(column.label.casefold()):
        return replace(column, label="")
    return column


def _is_spread(column: Column, columns: Sequence[Column]) -> bool:
    """Tell whether a column is such as `Fused-min`, beside `Fused`."""
    if column.statistic in CENTRAL_STATISTICS:
        return False
    central = [other.label.casefold() for other in columns if other.statistic in CENTRAL_STATISTICS]
    return column.label.casefold() in central or bool(central and not column.label)


def _with_an_owner(columns: list[Column], layout: Layout) -> list[Column]:
    """Leave out a column such as `TFLOPS` beside those of several kernels, since it could be any one's."""
    owners = {column.label.casefold() for column in columns if column.label}
    if layout.kernel_names or len(owners) < 2:
        return columns
    return [column for column in columns if column.label]


def _in_unit(columns: list[Column], unit: str) -> list[Column]:
    """Keep the columns that can be in the unit. Raises SetupError if one measures the same in another, or none can."""
    quantity = quantity_of(unit)
    kept = []
    for column in columns:
        if column.unit in quantity and column.unit != unit:
            raise unit_conflict(unit, column.heading)
        if not column.states_a_quantity or quantity & (column.quantity | column.cell_units):
            kept.append(column)
    if not kept:
        raise unit_conflict(unit, columns[0].heading if columns[0].quantity else columns[0].cells[0])
    return kept


def _with_known_unit(columns: list[Column], are_named: bool) -> list[Column]:
    """Leave out a further metric whose unit is not stated, such as `gbps` beside `ms`."""
    units = {column.unit for column in columns if column.unit}
    if are_named or not units:
        return columns
    # A column that measures the same as another is a rival, so it stays, and --unit is asked for.
    return [
        column
        for column in columns
        if column.cell_units or not column.quantity or not units.isdisjoint(column.quantity)
    ]


def _with_passes(columns: list[Column]) -> list[Column]:
    """Take the pass out of labels such as `Triton fwd` and `Triton bwd`, so that different passes do not compete."""
    split = list(map(_with_pass, columns))
    passes = {column.pass_name for column in split if column.pass_name}
    return split if len(passes) > 1 else columns


def _with_pass(column: Column) -> Column:
    for name, pattern in PASSES.items():
        if pattern.search(column.label):
            rest = pattern.sub("", column.label).replace("()", "")
            return replace(column, label=" ".join(rest.split()).strip(" _-"), pass_name=name)
    return column


def _subject(column: Column) -> object:
    """Return what a column measures. Two columns with the same subject would give one kernel two figures."""
    metric = TIME if column.unit in TIME else column.unit or column.quantity or column.cell_units
    return column.label.casefold(), column.pass_name, metric


def _one_for_each_kernel(columns: list[Column], statistic: str | None, layout: Layout) -> list[Column]:
    """Choose among columns such as `Fused mean` and `Fused median`. Raises RefusedError if no flag does."""
    counts = Counter(map(_subject, columns))
    rivals = [column for column in columns if counts[_subject(column)] > 1]
    if not rivals:
        return columns
    seen = set()
    for column in rivals:
        if column.heading.casefold() in seen:
            raise unclear(layout.header, f"Two columns are called {shown(column.name)}.", "Rename or delete one.")
        seen.add(column.heading.casefold())
    if layout.named.figures:
        return [replace(column, label=column.heading) if column in rivals else column for column in columns]

    first = [column for column in rivals if _subject(column) == _subject(rivals[0])]
    statistics = [column.statistic for column in first]
    if statistic and statistics.count(statistic) == 1:
        kept = [column for column in columns if column not in first or column.statistic == statistic]
        return _one_for_each_kernel(kept, statistic, layout)

    answers: dict[str, Flags] = {}
    for column in first:
        flags = {"--column": headings(set(columns) - set(first), [column])}
        if column.statistic in ("mean", "median") and not statistic and statistics.count(column.statistic) == 1:
            flags = {"--statistic": [column.statistic]}
        answers[f"To take {shown(column.heading)}"] = flags
    answers["If they measure different things"] = {"--column": headings(columns)}
    message = f"The columns {shown(first[0].heading)} and {shown(first[1].heading)} seem to measure the same."
    raise AmbiguousError(layout.header, message, answers)
