"""fitsweep compare"""

import sys
from pathlib import Path

import click

from fitsweep.core.errors import InputError


@click.command("compare", short_help="Test whether results changed between two revisions.")
@click.argument("before", metavar="REV")
@click.argument("after", metavar="[REV]", default="workspace")
@click.option("--json", "json_", is_flag=True, help="Print JSON, with every cell.")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@click.option(
    "--html",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write a page with the curves overlaid and a heat map of differences.",
)
@click.option(
    "--fail-on-regression",
    is_flag=True,
    help="Exit 1 if any method is worse in any scenario at any N, or else 2 if results are stale.",
)
@click.option(
    "--tolerance",
    type=float,
    default=0.01,
    show_default=True,
    metavar="FRACTION",
    help="The largest relative increase in test MSE that is not a regression; 0.05 is 5%.",
)
def command(
    before: str,
    after: str,
    json_: bool,
    markdown: bool,
    html: Path | None,
    fail_on_regression: bool,
    tolerance: float,
) -> None:
    """Report what changed between two revisions, and whether the test MSE changed significantly.

    REV is a commit, branch, tag, DVC experiment or `workspace`, which the second defaults to.
    Nothing is checked out, and no code of either revision is run.
    """
    from fitsweep.compare import messages, output
    from fitsweep.compare.project import compare_revisions

    if json_ and markdown:
        raise InputError("--json and --markdown both print to standard output. Give one of them.")
    if not 0 <= tolerance < float("inf"):
        raise InputError(
            f"--tolerance is {tolerance:g}. Give a non-negative fraction, such as 0.05."
        )
    comparison = compare_revisions(Path.cwd(), before, after, tolerance)

    if html:
        from fitsweep.compare.html_report import write_comparison_page

        write_comparison_page(comparison, html)
    if json_ or markdown:
        click.echo((output.format_json if json_ else output.format_markdown)(comparison), nl=False)
    else:
        output.print_comparison(comparison)
    if html:
        click.echo(f"Wrote {html}", err=True)

    if fail_on_regression:
        if regressions := messages.format_regressions(comparison):
            click.echo(f"Failed: {regressions}", err=True)
            sys.exit(1)
        if remedy := messages.format_stale_remedy(comparison):
            raise InputError(f"The gate cannot pass. {remedy}")
