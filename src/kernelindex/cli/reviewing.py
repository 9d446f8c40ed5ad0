"""`attest`, `retract`, `review` and `rerun`."""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from kernelindex.cli import options
from kernelindex.cli.benching import measuring_options
from kernelindex.cli.runner import report
from kernelindex.format.progress import Progress
from kernelindex.format.wording.text import listed

if TYPE_CHECKING:
    from kernelindex.report.reviewing import RerunReport, Review

_author = click.option("--author", required=True, metavar="HANDLE", help="Your GitHub handle.")
_NUMBER = re.compile(r"[0-9.,]+")
_UNIT = re.compile(r"(n|u|µ|μ|m|nano|micro|milli)?s(ec(ond)?s?)?", re.IGNORECASE)
_REQUIRED = {"run": "RUN", "type": "--type", "body": "--body"}
_ON_THE_FORM = _REQUIRED | {"observed": "--observed", "environment": "--environment"}


class _AttestCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Join a figure and its unit, which the shell splits in `--observed 13.6 ms`."""
        words: list[str] = []
        for word in args:
            if _UNIT.fullmatch(word) and _ends_in_bare_figure(words):
                words[-1] += f" {word}"
            else:
                words.append(word)
        return super().parse_args(ctx, words)


def _ends_in_bare_figure(words: list[str]) -> bool:
    """Say whether the words end in `--observed 13.6` or `--observed=13.6`, with no unit."""
    match words:
        case [*_, "--observed", value] if _NUMBER.fullmatch(value):
            return True
        case [*_, last] if last.startswith("--observed="):
            return _NUMBER.fullmatch(last.removeprefix("--observed=")) is not None
    return False


@click.command("attest", cls=_AttestCommand)
@click.argument("run", required=False)
@click.option("--from-issue", metavar="FILE", help="Read RUN and what was found from a reproduction issue's body.")
@click.option(
    "--type",
    metavar="TYPE",
    help="reproduced, could_not_reproduce, environment_note or regression_observed; controlled_rerun for a runner.",
)
@_author
@click.option("--body", metavar="TEXT", help="What you did and found, in up to 2,000 characters.")
@click.option("--observed", metavar="TIME", help="Your figure, by the run's statistic, such as 13.6 ms.")
@click.option("--rerun", metavar="RUN", help="A whole run of your own, which you have added.")
@click.option("--environment", metavar="TEXT", help="Your GPU, driver and framework, in a line.")
@click.option("--evidence-url", metavar="URL", help="A log, a script or a discussion.")
@click.option(
    "--key", type=options.PATH, metavar="FILE", help="Sign with a private key, or the .pub of one in ssh-agent."
)
@click.option("--sign", is_flag=True, help="Sign with your key in signers.yaml, through ssh-agent.")
@options.dry_run
@options.root_option
@options.formats("markdown")
def attest_command(output_format: str, from_issue: str | None, **given: Any) -> None:
    """Say what you found when you tried a run.

    RUN is its name, its address, or 8 or more hex digits of its digest. Only a listed runner's signed
    controlled_rerun changes its evidence level.
    """
    from kernelindex.commands.attesting import attest, attest_from_issue
    from kernelindex.report.reviewing import statement_blocks, statement_comment

    lay_out = statement_comment if output_format == "markdown" else statement_blocks
    if from_issue is None:
        if missing := [option for name, option in _REQUIRED.items() if given[name] is None]:
            raise click.UsageError(f"Missing {listed(missing)}. Or give --from-issue FILE.")
        report(lambda _: attest(**given), lay_out, output_format)
    if repeated := [option for name, option in _ON_THE_FORM.items() if given.pop(name) is not None]:
        raise click.UsageError(f"The form gives {listed(repeated)}, so leave that out with --from-issue.")
    report(lambda _: attest_from_issue(from_issue, **given), lay_out, output_format)


@click.command("retract")
@click.argument("target")
@_author
@click.option("--reason", required=True, metavar="TEXT", help="What was wrong. It is published with the target.")
@click.option("--replacement", metavar="RUN", help="Supersede the run with this one, of the same operation.")
@click.option("--undo", is_flag=True, help="Undo the corrections that are in force on the target.")
@options.dry_run
@options.root_option
@options.formats()
def retract_command(output_format: str, **given: Any) -> None:
    """Withdraw a run or an attestation, which stays published with the reason.

    TARGET is its name, or 8 or more hex digits of its digest. Retracting a correction undoes it.
    """
    from kernelindex.commands.attesting import retract
    from kernelindex.report.reviewing import statement_blocks

    if given["undo"] and given["replacement"]:
        raise click.UsageError("Give --undo or --replacement, not both.")
    report(lambda _: retract(**given), statement_blocks, output_format)


@click.command("review")
@click.option("--base", metavar="REF", help="Show only what a merge into this would bring, judged by its signers.")
@click.option("--head", metavar="REF", help="The commit to review. Default: the working folder.")
@options.change_author
@click.option("--pending", is_flag=True, help="List the runs that are most worth a rerun instead.")
@click.option("--gpu", metavar="NAME", help="With --pending: only the runs on this GPU.")
@click.option("--limit", type=click.IntRange(1), help="With --pending: how many runs to list. Default: 10.")
@options.root_option
@options.formats("markdown")
def review_command(
    base: str | None,
    head: str | None,
    author: str | None,
    root: Path | None,
    output_format: str,
    pending: bool,
    gpu: str | None,
    limit: int | None,
) -> None:
    """Show attestations, their signatures and their effect; then the disputed runs."""
    from kernelindex.commands.reviewing import review, review_change
    from kernelindex.report.reviewing import review_blocks

    def work(progress: Progress) -> "Review":
        if base:
            return review_change(base, head, author, root, progress)
        return review(root, progress)

    if pending:
        if base is not None or head or author:
            raise click.UsageError("--pending reads the working folder, so leave out --base, --head and --author.")
        _review_pending(root, gpu, limit, output_format)
    if gpu or limit:
        raise click.UsageError("--gpu and --limit need --pending.")
    needs_base = head or author
    if base == "" or (needs_base and not base):
        raise click.UsageError("Give --base a branch or commit; --head and --author need it.")
    report(work, review_blocks, output_format)


def _review_pending(root: Path | None, gpu: str | None, limit: int | None, output_format: str) -> NoReturn:
    from kernelindex.commands.reviewing import DEFAULT_LIMIT, pending_runs
    from kernelindex.report.reviewing import pending_blocks

    work = partial(pending_runs, root, gpu, limit or DEFAULT_LIMIT)
    report(work, pending_blocks, output_format)


@click.command("rerun")
@click.argument("run")
@click.option("--run-code", is_flag=True, help="Execute the run's code, which is a stranger's. It runs confined.")
@click.option("--author", metavar="HANDLE", help="Your GitHub handle, for the attestation.")
@click.option("--key", type=options.PATH, metavar="FILE", help="Sign it as a controlled rerun, with this key.")
@click.option("--sign", is_flag=True, help="Likewise, with your key in signers.yaml, through ssh-agent.")
@click.option("--checkout", type=options.PATH, metavar="DIR", help="A clone of KernelBench, for one of its baselines.")
@measuring_options
@click.option("--out", type=options.PATH, metavar="FILE", help="Only write the raw measurements to this file.")
@click.option("--from", "saved", metavar="FILE", help="Execute nothing, and store the measurements that --out wrote.")
@options.root_option
@options.formats("markdown")
def rerun_command(
    run: str,
    run_code: bool,
    author: str | None,
    key: Path | None,
    sign: bool,
    out: Path | None,
    saved: str | None,
    root: Path | None,
    output_format: str,
    **measuring: Any,
) -> None:
    """Measure a stored run again on this machine, and attest what you found.

    RUN is its name, its address, or 8 or more hex digits of its digest.
    Without --run-code, it only shows what would run.
    """
    from kernelindex.commands import rerunning
    from kernelindex.report.reviewing import rerun_blocks

    if saved is not None and (run_code or out):
        raise click.UsageError("--from stores what was measured before, so leave out --run-code and --out.")
    if out and (key or sign):
        raise click.UsageError("--out stores and signs nothing. Give the key to --from.")
    stores = saved is not None or (run_code and not out)
    if stores and not author:
        raise click.UsageError("Missing --author, your GitHub handle.")
    attester = rerunning.Attester(author or "", key, sign)

    def work(progress: Progress) -> "RerunReport":
        if saved is not None:
            return rerunning.store_from_file(run, saved, attester, root)
        if not run_code:
            return rerunning.preview(run, root)
        if out:
            return rerunning.measure_to_file(run, out, rerunning.Measuring(**measuring), root)
        return rerunning.rerun(run, attester, rerunning.Measuring(**measuring), root)

    report(work, partial(rerun_blocks, as_comment=output_format == "markdown"), output_format)


COMMANDS = (attest_command, retract_command, review_command, rerun_command)
