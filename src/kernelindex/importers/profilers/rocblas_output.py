"""Reads the output of rocblas-bench, hipblas-bench and hipblaslt-bench."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kernelindex.analysis.hardware.names import names_no_gpu
from kernelindex.format.findings import RefusedError
from kernelindex.format.naming import token
from kernelindex.format.parsing.text import Text
from kernelindex.importers.collector import refuse_too_many_rows
from kernelindex.importers.files import AS_WRITTEN
from kernelindex.importers.profilers.gemm import Gemm, Matrix, factor_in, sizes_in
from kernelindex.importers.profilers.logs import Log, Row, column_names, log_with, reordered
from kernelindex.importers.sheets import Line, cut_off, is_numeral

TIME_COLUMNS = ("us", "hipblas-us")
RATE_COLUMN = re.compile(r"(?i)(rocblas|hipblaslt|hipblas)-G(?:flops|B/s)")

# hipBLAS writes a complex number as (1,0), with no quotation marks. rocBLAS writes (1: 0).
_COMPLEX_WITH_COMMA = re.compile(r"\(([-+.e0-9]{1,30}), ?([-+.e0-9]{1,30})\)")
_CANDIDATE = re.compile(r"\[(\d{1,9})\]:? ?")
_DEVICE = re.compile(r"Device ID (\d{1,2}) ?: ?(.*?) ?(?:(gfx[0-9a-f]+)\S*)?")
_TARGET_DEVICE = re.compile(r"Target device ID is (\d+)")
_VERSION = re.compile(r"(?i)(?:(rocblas|hipblaslt|hipblas)[ -](?:git )?(?:version|commit-hash)|git version):? (\w\S*)")
_SOLUTION = re.compile(r"--Solution (index|name): (\S+)")
_LONGEST_MESSAGE = 2000

DTYPES = {
    "f16_r": "fp16",
    "bf16_r": "bf16",
    "f32_r": "fp32",
    "xf32_r": "tf32",
    "f64_r": "fp64",
    "f32_c": "complex64",
    "f64_c": "complex128",
    "i8_r": "int8",
    "i32_r": "int32",
    "f8_r": "fp8_e4m3",
    "bf8_r": "fp8_e5m2",
    "f8_fnuz_r": "fp8_e4m3fnuz",
    "bf8_fnuz_r": "fp8_e5m2fnuz",
    "f6_r": "fp6_e2m3",
    "bf6_r": "fp6_e3m2",
    "f4_r": "fp4_e2m1",
}
_TIMING_SETTINGS = ("rotating_buffer", "flush", "use_gpu_timer")

_TUNING = ("splitk", "wgm", "algo", "flags")
_NO_ARGUMENT = ("", "function", "solution_index", "cold_iters", "hot_iters", *_TIMING_SETTINGS, *_TUNING)
# Clocks and efficiencies, which some builds print among the arguments.
_READING = re.compile(r"freq|mclk|_gran$|_cu$|^mem_")
_GEMM_FUNCTION = re.compile(r"matmul|gemm(_strided)?(_batched)?(_ex)?")
_IN_THE_SIGNATURE = re.compile(
    r"trans[ab]|[mnk]|alpha|beta|batch_count|(ld|stride_)[abcd]|([abcd]|compute|bias|aux)_type|compute_type_gemm"
)
_OFF = (0, "", "none", "false", "invalid")
_COMPLEX = re.compile(r"\(([^\s:]+): ?(\S+)\)")  # Such as (1: 2).


@dataclass(frozen=True)
class Device:
    name: str | None = None
    architecture: str | None = None


@dataclass(frozen=True)
class Header:
    columns: list[str]
    library: str
    """`rocblas`, `hipblas` or `hipblaslt`."""
    candidate: int | None
    """The number in front of hipBLASLt's header: the solution's place among those that were tried."""


@dataclass(frozen=True)
class Result:
    header: Header | None
    line: Line
    device: Device
    version: str | None
    is_winner: bool
    solution: dict[str, str] = field(default_factory=dict)
    """The `index` and `name` that hipBLASLt prints below the row."""

    def cell(self, column: str) -> str:
        """Return a cell, even of a row that does not fit its header."""
        columns = self.header.columns if self.header else []
        return dict(zip(columns, self.line.cells, strict=False)).get(column, "")


def client_log(text: Text) -> Log | None:
    """Return the text as a log, or None if it has no header of these clients."""
    content = _COMPLEX_WITH_COMMA.sub(r"(\1: \2)", text.content)
    return log_with(replace(text, content=content), RATE_COLUMN)


def results_in(log: Log) -> list[Result]:
    """Return the results in the order of the output. Raises RefusedError."""
    reader = _OutputReader()
    unfinished_line = log.unfinished_line
    for line in log.lines():
        # Part of an index would name another solution.
        if line.place.line == unfinished_line and line.cells[0].startswith("--Solution index"):
            raise cut_off(line.place, "a solution's index has no line end")
        reader.read(line)
        refuse_too_many_rows(len(reader.results), line.place.path)
    return reader.results


class _OutputReader:
    """Reads the lines in order. Output may be joined from many runs, so the latest banner counts."""

    def __init__(self) -> None:
        self.results: list[Result] = []
        self._header: Header | None = None
        self._awaits_row = False
        self._devices: dict[str, Device] = {}
        self._target: str | None = None
        self._versions: dict[str, str] = {}
        self._is_winner = False

    def read(self, line: Line) -> None:
        cells = [cell for cell in line.cells if cell]
        is_row = sum(map(is_numeral, cells)) > 1 or (self._awaits_row and len(cells) > 1 and " " not in cells[0])
        if any(cell.casefold() in TIME_COLUMNS for cell in cells) and not any(map(is_numeral, cells)):
            self._header = _header(line)
            self._awaits_row = True
        elif is_row and cells[0].strip(":-"):  # Dashes alone are the rule of a Markdown table.
            version = self._versions.get(self._header.library) if self._header else None
            self.results.append(Result(self._header, line, self._device(), version, self._is_winner))
            self._awaits_row = False
            self._is_winner = False
        else:
            self._read_message(" ".join(cells)[:_LONGEST_MESSAGE])

    def _read_message(self, message: str) -> None:
        if message.startswith("Query device success"):
            self._devices = {}
            target = _TARGET_DEVICE.search(message)
            self._target = target[1] if target else None
        elif device := _DEVICE.fullmatch(message):
            number, name, architecture = device.groups()
            self._devices[number] = Device(None if names_no_gpu(name) else name, architecture)
        elif version := _VERSION.match(message):
            # A bare `Git Version` starts a tuning file. A commit follows the version number, and replaces it.
            self._versions[(version[1] or "hipblaslt").lower()] = version[2]
        elif (solution := _SOLUTION.match(message)) and self.results:
            self.results[-1].solution[solution[1]] = solution[2]
        elif message.startswith("Winner:"):
            self._is_winner = True

    def _device(self) -> Device:
        """Return the device that ran. The banner may list all of a machine's, and then tells only if they agree."""
        if self._target in self._devices:
            return self._devices[self._target]
        devices = set(self._devices.values())
        return devices.pop() if len(devices) == 1 else Device()


def _header(line: Line) -> Header:
    columns = []
    candidate = None
    library = "rocblas"  # Only rocBLAS has routines with no rate.
    for column in column_names(line):
        prefix = _CANDIDATE.match(column)
        if prefix:
            candidate = int(prefix[1])
        if rate := RATE_COLUMN.fullmatch(column):
            library = rate[1]
        name = column[prefix.end() :] if prefix else column
        columns.append(name.removesuffix("_option"))  # An early hipBLAS calls transA `transA_option`.
    time = next((position for position, column in enumerate(columns) if column in TIME_COLUMNS), 0)
    if time == 0 or {"m", "n", "k"}.intersection(columns[time:]):
        raise reordered(line.place)
    return Header(columns, library, candidate)


# Sorting a row's columns into the problem, the kernel's tuning, and the figures.


def arguments_of(columns: Sequence[str]) -> list[str]:
    """Return the columns that describe the problem. They come before the figures."""
    arguments = []
    for column in columns:
        if column in TIME_COLUMNS or RATE_COLUMN.fullmatch(column):
            break
        if column not in _NO_ARGUMENT and not _READING.search(column):
            arguments.append(column)
    return arguments


def tuning_of(row: Row) -> dict[str, object]:
    return {name: row.value(name) for name in _TUNING if name in row.cells and row.value(name) not in _OFF}


def parameters_of(row: Row, arguments: Sequence[str]) -> list[tuple[str, object]]:
    """Return the parameters of a problem that gets no signature."""
    dtype = row.word("a_type")
    parameters: list[tuple[str, object]] = [("dtype", DTYPES.get(dtype, dtype))]
    for name in arguments:
        if name not in row.cells or (name.endswith("_type") and row.word(name) == dtype):
            continue
        factor = factor_in(row, name, _COMPLEX) if name in ("alpha", "beta") else None
        if factor is not None and not factor.imag:
            parameters.append((name, factor.real))
        else:
            parameters.append((name, row.value(name)))
    return parameters


def gemm_of(row: Row, arguments: Sequence[str]) -> Gemm | None:
    """Return the row's problem if it is a dense product with known dtypes. Raises RefusedError."""
    if not _GEMM_FUNCTION.fullmatch(row.word("function")):
        return None
    if row.size("grouped_gemm", 0):
        message = "This is a grouped GEMM, and the row has the sizes of only one of its products."
        raise RefusedError(row.place.error("no-size", message, "Time each product by itself."))
    if "transa" not in row.cells or "k" not in row.cells:
        message = f"The function is {row.word('function')}, but the row has no `transA` or no `K`."
        raise RefusedError(row.place.error("missing-field", message, f"Check --function. {AS_WRITTEN}"))
    a = _matrix(row, "a", row.word("a_type"))
    b = _matrix(row, "b", row.word("b_type") or row.word("a_type"))
    c_type = row.word("c_type") or row.word("a_type")
    c = _matrix(row, "c", c_type)
    # Only some functions write to a matrix D. The others write to C.
    d = _matrix(row, "d", row.word("d_type") or c_type) if "ldd" in row.cells else c
    alpha = factor_in(row, "alpha", _COMPLEX)
    beta = factor_in(row, "beta", _COMPLEX)
    compute_type = row.word("compute_type")
    if not (a and b and c and d) or alpha is None or beta is None or compute_type not in ("", *DTYPES):
        return None
    m, n, k, batch = sizes_in(row)
    gemm = Gemm(m, n, k, batch, a, b, c, d, alpha, beta, _accumulator(row), _options(row, arguments, a.dtype))
    return gemm if gemm.is_computed else None


def _matrix(row: Row, letter: str, type_name: str) -> Matrix | None:
    """Describe a matrix as the product sees it. BLAS stores by columns, so a transposed one is row-major."""
    layouts = {"": "col_major", "n": "col_major", "t": "row_major", "c": "row_major"}
    layout = layouts.get(row.word(f"trans{letter}"))
    if type_name not in DTYPES or not layout:
        return None
    batch_stride = None
    if f"stride_{letter}" in row.cells and row.size("batch_count", 1) > 1:
        batch_stride = row.size(f"stride_{letter}")
    return Matrix(DTYPES[type_name], layout, row.size(f"ld{letter}", 0), batch_stride)


def _accumulator(row: Row) -> str | None:
    """Return the dtype of the sums. Only `matmul` and the `_ex` functions let the caller choose it."""
    function = row.word("function")
    if function == "matmul" or function.endswith("_ex"):
        return DTYPES.get(row.word("compute_type"))
    return DTYPES[row.word("a_type")]


def _options(row: Row, arguments: Sequence[str], dtype: str) -> dict[str, object]:
    """Return the other arguments that are switched on, such as an activation or scale factors."""
    options: dict[str, object] = {}
    for name in arguments:
        if name in row.cells and not _IN_THE_SIGNATURE.fullmatch(name) and row.value(name) not in _OFF:
            options[token(name)] = row.value(name)
    if "bias_vector" in options:
        options["bias_vector"] = DTYPES.get(row.word("bias_type"), "unspecified")
    for letter in "ab":
        if row.word(f"trans{letter}") == "c" and dtype.startswith("complex"):
            options[f"conjugate_{letter}"] = 1
    return options
