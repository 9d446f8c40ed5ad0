"""`bench`, and the options that it shares with `rerun`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from kernelindex.cli import options
from kernelindex.cli.runner import report

measuring_options = options.combined(
    click.option(
        "--env", "environment", type=options.PATH, metavar="FILE", help="This machine, in place of what env finds."
    ),
    click.option(
        "--time-limit", type=float, default=600, metavar="SECONDS", help="For each kernel and case. Default: 600."
    ),
    click.option("--no-sandbox", "sandbox", flag_value=False, default=True, help="Run the code with all your rights."),
)


def _sizes(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, list[int]]:
    sizes: dict[str, list[int]] = {}
    for text in given:
        name, _, values = text.partition("=")
        numbers = [value.strip() for value in values.split(",")]
        if not name or not all(one.isascii() and one.isdigit() and len(one) < 16 for one in numbers):
            raise click.BadParameter(f"{text!r} is not NAME=V,V, such as tokens=64,4096.")
        if any(len(one) > 1 and one.startswith("0") for one in numbers):
            raise click.BadParameter(f"{text!r} has a number that starts with 0. Write 4096, and not 4,096.")
        sizes.setdefault(name.strip(), []).extend(map(int, numbers))
    return sizes


def _words(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [word.strip() for text in given for word in text.split(",")]


@click.command("bench")
@click.argument("problem")
@click.argument("kernels", nargs=-1, type=options.PATH, metavar="[KERNEL]...")
@click.option("--size", "sizes", multiple=True, callback=_sizes, metavar="NAME=V,V", help="In place of the problem's.")
@click.option("--dtype", "dtypes", multiple=True, callback=_words, metavar="DTYPE", help="Such as bf16. Repeatable.")
@click.option("--pass", "passes", multiple=True, callback=_words, metavar="PASS", help="forward or backward.")
@click.option("--samples", type=int, default=100, metavar="N", help="Timed calls of each kernel. Default: 100.")
@click.option("--device", metavar="DEVICE", help="cpu, cuda or cuda:1. Default: the GPU, if there is one.")
@click.option("--run-code", is_flag=True, help="Execute a published operation's code, which is strangers'.")
@click.option("--project", metavar="NAME", help="Whose kernels these are.")
@click.option("--revision", metavar="TEXT", help="Their version, or their whole Git commit.")
@click.option("--license", "--licence", "licence", metavar="SPDX", help="The kernels' licence.")
@measuring_options
@options.dry_run
@options.root_option
@options.formats("markdown")
def bench_command(problem: str, kernels: tuple[Path, ...], output_format: str, **given: Any) -> None:
    """Check and time kernels, each in a confined process, and store their runs.

    \b
    PROBLEM                                        KERNEL
    a file with `inputs` and `reference`           a file with `kernel`, or a folder with such a kernel.py
    a published operation's name                   the same; its published kernels run too
    a module of KernelBench                        a file with `ModelNew`
    a clone of KernelBench                         a folder of generated kernels
    a FlashInfer-Bench or SOL-ExecBench definition a solution's JSON; a .jsonl file gives the workloads
    """
    from kernelindex.bench.planning.plan import Options
    from kernelindex.commands.benching import bench
    from kernelindex.report.benching import bench_blocks

    chosen = Options(**{name: given.pop(name) for name in Options.__dataclass_fields__})
    work = partial(bench, problem, kernels, chosen, **given)
    report(lambda progress: work(progress=progress), bench_blocks, output_format)
