"""One set of results, written in every layout and dress, gives the same figures or a refusal, and never others."""

import csv
import io
import random
from decimal import Decimal
from pathlib import Path

import pytest

from kernelindex.format.findings import RefusedError
from kernelindex.importers.options import ImportOptions
from kernelindex.importers.table.importer import TableOptions, import_table
from tests.importers.samples import write

STATED = ImportOptions(gpu="L4", observed_at="2026-09-01", project="Demo", revision="1")
KERNELS = (
    "Triton",
    "Torch",
    "fused_v2",
    "cuBLAS",
    "Shared Memory",
    "max-autotune",
    "Ours",
    "A",
    "Stream-K",
    "v3 (TMA)",
)
ROUNDS = 25
NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6}
UNIT_STYLES = ("{} ({})", "{} [{}]", "{}_{}", "{}-{}", "{} {}", "cell", "flag")
EXTRAS = {
    "Speedup": "{:.2f}",
    "vs Torch": "{:.2f}x",
    "Max Error": "{:.1e}",
    "% of peak": "{:.1f}",
    "Std (ms)": "{:.3f}",
}


class Writer:
    """Writes results, which map a kernel and a size to nanoseconds, as rows of cells."""

    def __init__(self, rng):
        self.rng = rng
        self.kernels = rng.sample(KERNELS, rng.randint(2, 3))
        self.sizes = sorted(rng.sample([64, 128, 1000, 4096, 65536], rng.randint(1, 3)))
        self.results = {(kernel, size): rng.randint(1, 10**6) * 10 for kernel in self.kernels for size in self.sizes}
        self.size_name = rng.choice(["N", "seq_len", "Batch size", "V"])
        self.names_name = rng.choice(["Kernel", "provider", "Implementation", "Program"])
        self.style = rng.choice(UNIT_STYLES)
        self.unit = rng.choice(list(NANOSECONDS))

    def heading(self, name):
        return self.style.format(name, self.unit) if "{" in self.style else name

    def figure(self, kernel, size):
        unit = self.rng.choice(list(NANOSECONDS)) if self.style == "cell" else self.unit
        text = f"{Decimal(self.results[kernel, size]) / NANOSECONDS[unit]:f}"
        if self.style == "cell":
            text += self.rng.choice([" ", ""]) + unit
        return text + self.rng.choice(["", "", "", " (±1.5%)", " (2.1x)"])

    def kernels_in_columns(self):
        rows = [[str(size), *(self.figure(kernel, size) for kernel in self.kernels)] for size in self.sizes]
        if self.rng.random() < 0.3:
            rows.append([self.rng.choice(["average", "Geomean", "Mean"]), *rows[0][1:]])
        return self.shuffled([[self.size_name, *map(self.heading, self.kernels)], *rows])

    def kernels_in_rows(self):
        size_style = self.rng.choice(["{}", "N={}"])
        header = [self.names_name, *map(size_style.format, self.sizes)]
        rows = [[self.heading(kernel), *(self.figure(kernel, size) for size in self.sizes)] for kernel in self.kernels]
        return [header, *rows]

    def one_row_for_each_result(self):
        rows = [[str(size), kernel, self.figure(kernel, size)] for kernel, size in self.results]
        metric = self.heading(self.rng.choice(["Time", "latency", "Median time"]))
        return self.shuffled([[self.size_name, self.names_name, metric], *rows])

    def metrics_in_rows(self):
        rows = [[self.size_name, "Metric", *self.kernels]]
        for size in self.sizes:
            rows.append([str(size), self.heading("Latency"), *(self.figure(kernel, size) for kernel in self.kernels)])
            rows.append([str(size), "Speedup", *("1.25" for _ in self.kernels)])
        return rows

    def shuffled(self, rows):
        """Add columns that are no kernels, and sometimes put the columns in another order."""
        for name in self.rng.sample(list(EXTRAS), self.rng.randint(0, 2)):
            cells = [name, *(EXTRAS[name].format(self.rng.random() * 9) for _ in rows[1:])]
            rows = [[*row, cell] for row, cell in zip(rows, cells, strict=True)]
        order = list(range(len(rows[0])))
        if self.rng.random() < 0.4:
            self.rng.shuffle(order)
        return [[row[position] for position in order] for row in rows]


def delimited(rows, rng):
    text = io.StringIO()
    csv.writer(text, delimiter=rng.choice(",;\t")).writerows(rows)
    return rng.choice(["", "Results\n\n"]) + text.getvalue() + rng.choice(["", "\nLower is better\n"])


def markdown(rows, rng):
    marks = ("{}", "{}", "**{}**", "`{}`", "<b>{}</b>", "*{}*")
    edge = rng.choice(["|", ""])
    header, *body = [" | ".join(rng.choice(marks).format(cell) for cell in row) for row in rows]
    rule = "|".join(rng.choice(["---", ":-:", " - "]) for _ in rows[0])
    table = "".join(f"{edge}{line}{edge}\n" for line in (header, rule, *body))
    return rng.choice(["{}", "# Results\n\nOn one card, at 3 sizes.\n\n{}\n## Licence\n\nMIT\n"]).format(table)


def aligned(rows, rng):
    if rng.random() < 0.5:  # pandas numbers the rows.
        rows = [[str(number - 1) if number else "", *row] for number, row in enumerate(rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pad = rng.choice([str.rjust, str.ljust])
    return "".join("  ".join(map(pad, row, widths)) + "\n" for row in rows)


def imported_results(imported):
    made = {manifest.digest: manifest for manifest in imported.submission.manifests}
    results = []
    for row in imported.rows:
        spec = made[row.outcome].spec
        kernel = made[spec["implementationDigest"]].title.removeprefix("t · ").removesuffix(" (Demo)")
        (size,) = made[spec["workloadDigest"]].spec["axes"].values()
        results.append(((kernel, size), spec["measurements"][0]["value"]))
    return sorted(results)


@pytest.mark.parametrize("dress", [delimited, markdown, aligned])
@pytest.mark.parametrize(
    "layout",
    [Writer.kernels_in_columns, Writer.kernels_in_rows, Writer.one_row_for_each_result, Writer.metrics_in_rows],
)
def test_the_same_figures_come_back_or_the_table_is_refused(layout, dress):
    read = 0
    for seed in range(ROUNDS):
        rng = random.Random(f"{layout.__name__} {dress.__name__} {seed}")
        writer = Writer(rng)
        content = dress(layout(writer), rng)
        options = TableOptions(unit=writer.unit if writer.style == "flag" else None, decimal="point")
        try:
            imported = import_table(write(Path("t.txt"), content), STATED, options)
        except RefusedError:
            continue
        assert imported_results(imported) == sorted(writer.results.items()), content
        read += 1
    assert read > ROUNDS * 0.6
