"""fitsweep fit"""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from fitsweep.cli.curve_options import check_parameters_path
from fitsweep.cli.model_options import add_model_options, build_model_config
from fitsweep.cli.table_options import add_column_options, add_read_options
from fitsweep.core.errors import InputError
from fitsweep.core.formatting import format_list, format_number
from fitsweep.regression.output.curve_messages import (
    format_group_comparison,
    format_parameter_csv,
    format_parameter_lines,
)
from fitsweep.regression.output.description import Description
from fitsweep.regression.output.messages import (
    MAX_INLINE_EQUATION_LENGTH,
    format_alternatives,
    format_coefficient_table,
    format_level_remark,
    format_model_name,
    format_summary_lines,
    list_time_components,
)
from fitsweep.storage.atomic import write_text
from fitsweep.storage.versioned import serialize_json
from fitsweep.tables.options import Columns, ReadOptions

# The share of the progress bar for fitting. Describing the model takes the rest.
_FIT_PROGRESS_SHARE = 0.7
_MAX_LISTED_ITEMS = 12


@click.command(short_help="Select and fit a table's model, and report its cross-validated error.")
@click.argument("file", type=click.Path(path_type=Path))
@add_column_options
@add_model_options
@click.option(
    "--out",
    "output_path",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Save the model as JSON, for predict and score.",
)
@click.option(
    "--parameters",
    "parameters_path",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="With --curve, save the parameter table as CSV.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
@click.option(
    "--formula",
    type=click.Choice(["python", "spreadsheet"]),
    help="Print only the equation, in this language.",
)
@add_read_options
def command(
    file: Path,
    columns: Columns | None,
    model_flags: dict[str, Any],
    output_path: Path | None,
    parameters_path: Path | None,
    as_json: bool,
    formula: str | None,
    read_options: ReadOptions,
) -> None:
    """Fit one model to the rows of FILE (CSV, TSV, text, xlsx or Parquet).

    Prints the model, its cross-validated RMSE and the most important features. The model is an
    equation, unless a stacked ensemble predicts clearly better.

    \b
      fitsweep fit cars.csv --target mpg --out model.json
      fitsweep fit standards.csv --target signal --degree 1 --alpha 0
      fitsweep fit plate.csv --target response --curve logistic4 --by compound
    """
    from fitsweep.core.progress import report_fraction_done
    from fitsweep.regression.curve_table import load_curve_dataset
    from fitsweep.regression.output.serialization import save_model
    from fitsweep.regression.output.summary import fit_model
    from fitsweep.tables.loading import load_dataset

    if columns is None:
        raise InputError(f"Name the column of {file} to predict, with --target.")
    if as_json and formula:
        raise InputError("--json already includes every formula. Remove --formula.")
    config = build_model_config(model_flags)
    if output_path is not None:
        _check_output_path(output_path)
    if parameters_path is not None:
        check_parameters_path(parameters_path, config)
    try:
        if config.curve is None:
            data = load_dataset(file, columns, read_options, config.flexible)
        else:
            data = load_curve_dataset(file, columns, read_options, config.curve, config.by)
        with report_fraction_done("Fitting") as report:
            model = fit_model(data, config, lambda done: report(_FIT_PROGRESS_SHARE * done))
            description = model.description
    except InputError as error:
        key = "fix" if error.key == "fixed" else error.key
        raise InputError(error.problem, key and f"--{key.lstrip('-')}") from error
    if parameters_path is not None:
        write_text(parameters_path, format_parameter_csv(description))
    if output_path is not None:
        save_model(model, output_path)
    if formula:
        _print_formula(description, formula)
    elif as_json:
        click.echo(serialize_json(asdict(description)), nl=False)
    else:
        paragraphs = filter(None, _format_paragraphs(description, model.describe_outlier_values()))
        click.echo("\n\n".join(map("\n".join, paragraphs)))
    if output_path is not None:
        click.echo(f"Saved the model as {output_path}", err=True)


def _check_output_path(path: Path) -> None:
    """Raise InputError if `path` is an existing file other than a model."""
    from fitsweep.regression.output.serialization import MODEL_FORMAT

    try:
        if path.exists():
            MODEL_FORMAT.read(path)
    except (InputError, OSError) as error:
        raise InputError(
            f"{path} exists and is not a valid fitsweep model, so it is not overwritten. Name "
            "another file with --out."
        ) from error


def _print_formula(model: Description, language: str) -> None:
    if model.equation is None:
        raise InputError(
            f"The selected model is {model.label}, which has no equation. Add --family polynomial "
            "for one that has."
        )
    if (formula := model.python if language == "python" else model.spreadsheet) is None:
        raise InputError("The formula is too long for a spreadsheet. Use --formula python.")
    click.echo(formula.rstrip())
    cells = [f"Put {model.spreadsheet_cells}."] * (language == "spreadsheet")
    components = format_list(list_time_components(model))
    trend = [f"This is only the trend, without {components}."] * bool(components)
    for line in [*cells, *model.alarms, *trend, *model.cautions]:
        click.echo(line, err=True)


def _format_paragraphs(model: Description, outlier_values: list[str]) -> Iterator[list[str]]:
    """Yield the lines of the result, of the warnings, and then of the details."""
    warnings = [*model.alarms, *model.cautions]
    yield format_summary_lines(model)
    yield format_parameter_lines(model)
    yield format_group_comparison(model)
    yield [*warnings[:1], *outlier_values, *warnings[1:]]  # an outlier alarm is the first
    yield format_alternatives(model, MAX_INLINE_EQUATION_LENGTH)
    yield format_coefficient_table(model)
    yield model.legend
    yield [f"{name:<21}{value}" for name, value in _list_statistics(model)]
    yield [f"Method: {model.method}"]
    yield [note for note in model.notes if note not in warnings]
    for alternative in model.alternatives:
        if alternative.equation and len(alternative.equation) > MAX_INLINE_EQUATION_LENGTH:
            yield [f"{alternative.why}:", alternative.equation]


def _list_statistics(model: Description) -> Iterator[tuple[str, str]]:
    unlisted_count = len(model.features) - _MAX_LISTED_ITEMS
    unlisted = [f"{unlisted_count:,} more"] * (unlisted_count > 0)
    yield "model", format_model_name(model)
    yield "features", format_list(model.features[:_MAX_LISTED_ITEMS] + unlisted)
    dropped = f", {model.rows_dropped:,} dropped" if model.rows_dropped else ""
    yield "rows", f"{model.rows_used:,} used{dropped}"
    yield "R²", format_number(model.r2, 6) + format_level_remark(model)
    yield "training MSE", format_number(model.train_mse, 6) + format_level_remark(model)
    scheme = f"holding out {model.held_out_as}{', approximate' * model.loo_approximate}"
    yield "cross-validated MSE", f"{format_number(model.loo_mse, 6)} ({scheme})"
    is_whole_model = not (model.carried_along or model.by)
    if model.spreadsheet and len(model.table) <= _MAX_LISTED_ITEMS and is_whole_model:
        yield "in a spreadsheet", f"{model.spreadsheet}   with {model.spreadsheet_cells}"
