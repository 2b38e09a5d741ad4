"""fitsweep score"""

from dataclasses import asdict, replace
from pathlib import Path

import click

from fitsweep.cli.saved_model import add_saved_model_arguments
from fitsweep.cli.table_options import add_read_options
from fitsweep.core.errors import InputError
from fitsweep.core.formatting import format_number, format_percent
from fitsweep.storage.versioned import serialize_json
from fitsweep.tables.options import ReadOptions


@click.command(short_help="Measure a saved model's errors on a table that has the target.")
@add_saved_model_arguments
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
@add_read_options
def command(
    model_file: Path, file: Path, level: float, as_json: bool, read_options: ReadOptions
) -> None:
    """Compare the predictions of MODEL (a model.json) with the target column of FILE.

    Prints the number of rows scored, the RMSE, the mean absolute error (MAE), the bias (the mean
    of prediction minus target) and the share of rows inside their prediction interval. Errors are
    in the target's own units. A row without a target or a prediction is skipped.
    """
    import numpy as np

    from fitsweep.regression.inspection.scores import compute_scores
    from fitsweep.regression.output.serialization import load_model
    from fitsweep.tables.prediction_input import load_prediction_input

    model = load_model(model_file)
    target = replace(model.outcome, transform=None)
    rows = load_prediction_input(file, [*model.features, target], read_options, model.read_options)
    columns = model.predict_with_bounds(rows.x[:, :-1], rows.unseen, level)
    scores = compute_scores(rows.x[:, -1], *(columns[k] for k in ("prediction", "lower", "upper")))
    if scores is None:
        is_labelled = ~np.isnan(rows.x[:, -1])
        for has_cause, cause in (
            (rows.unseen, "have a group or level that is new to the model"),
            (model.find_unfitted_rows(rows.x[:, :-1]), "are in a group without a fitted curve"),
            (~np.isnan(rows.x).any(axis=1), "are where the model is undefined or overflows"),
        ):
            if count := int((is_labelled & has_cause).sum()):
                raise InputError(
                    f"{file} has no labelled row with a prediction: {count:,} of {len(rows.x):,} "
                    f"rows {cause}. Give rows like the training rows, or refit the model."
                )
        raise InputError(
            f"{file} has no row with a value of {target.name!r} and of every feature. Give a "
            "labelled file, or use `fitsweep predict`."
        )
    if as_json:
        click.echo(serialize_json(asdict(scores)), nl=False)
    else:
        coverage = "not available"
        if scores.coverage is not None:
            nominal = format_percent(level)
            coverage = f"{format_percent(scores.coverage)} by the {nominal} prediction intervals"
        click.echo(
            f"rows      {scores.row_count:,}\n"
            f"RMSE      {format_number(scores.rmse)}\n"
            f"MAE       {format_number(scores.mae)}\n"
            f"bias      {format_number(scores.bias)} (mean of prediction - {target.name})\n"
            f"coverage  {coverage}"
        )
    for note in rows.notes:
        click.echo(note, err=True)
    if skipped_count := len(rows.x) - scores.row_count:
        message = f"{skipped_count:,} of {len(rows.x):,} rows have no target or no prediction"
        click.echo(f"{message}, and are skipped.", err=True)
