"""fitsweep predict"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fitsweep.cli.saved_model import add_saved_model_arguments
from fitsweep.cli.table_options import add_read_options
from fitsweep.tables.options import ReadOptions

if TYPE_CHECKING:
    from fitsweep.core.arrays import Mask
    from fitsweep.regression.intervals import IntervalKind
    from fitsweep.regression.output.model import Model, PredictionColumns
    from fitsweep.tables.prediction_input import PredictionInput

_UNFITTED_GROUP = "are in a group to which no curve could be fitted"


@click.command(short_help="Add a saved model's predictions to a table.")
@add_saved_model_arguments
@click.option(
    "--interval",
    type=click.Choice(["new", "mean"]),
    default="new",
    show_default=True,
    help="A prediction interval for a new row, or a confidence interval for the mean.",
)
@click.option(
    "--inverse",
    is_flag=True,
    help="Read the target from FILE, and estimate the model's single feature.",
)
@add_read_options
def command(
    model_file: Path,
    file: Path,
    level: float,
    interval: "IntervalKind",
    inverse: bool,
    read_options: ReadOptions,
) -> None:
    """Write FILE as CSV to standard output, with the predictions of MODEL (a model.json).

    Every row is kept, in order. The new columns are prediction, lower and upper (its interval),
    and extrapolated (a value outside the training range, or a new text level). --inverse adds
    solutions: how many feature values in the training range give the row's target. Unless that
    is 1, the row gets no prediction.
    """
    from fitsweep.regression.output.serialization import load_model
    from fitsweep.tables.prediction_input import load_prediction_input
    from fitsweep.tables.prediction_output import write_predictions

    model = load_model(model_file)
    if inverse:
        model.check_invertible()
        inputs = load_prediction_input(file, model.inverse_inputs, read_options, model.read_options)
        columns = model.invert_with_bounds(inputs.x, inputs.unseen, level, interval)
        notes = _format_inverse_notes(model, inputs, columns)
    else:
        inputs = load_prediction_input(file, model.features, read_options, model.read_options)
        columns = model.predict_with_bounds(inputs.x, inputs.unseen, level, interval)
        notes = _format_notes(model, inputs, columns)
    write_predictions(inputs, columns, sys.stdout.buffer)
    sys.stdout.flush()

    for note in [*inputs.notes, *notes]:
        click.echo(note, err=True)
    if model.table_predictor.noise.scale is None:
        message = "Intervals are not available: the model has no residual degrees of freedom."
        click.echo(message, err=True)


def _format_notes(
    model: "Model", inputs: "PredictionInput", columns: "PredictionColumns"
) -> Iterator[str]:
    outcome = model.outcome
    if outcome.transform:
        yield (
            f"Predictions are of {outcome.name} itself. The model is of {outcome.label}, so each "
            "is a median rather than a mean."
        )
    if outcome.unit_description:
        yield f"Predictions are in {outcome.unit_description}."
    result = "which is imputed" if model.imputes_missing else "and get no prediction"
    # The rows of an unseen level have their own note. An unseen group is encoded as missing.
    has_new_group = inputs.unseen & any(feature.is_coded for feature in model.features)
    is_incomplete = model.find_incomplete_rows(inputs.x, inputs.unseen) & ~has_new_group
    is_unfitted = model.find_unfitted_rows(inputs.x)
    is_extrapolated = columns["extrapolated"] & ~inputs.unseen
    yield from _count_rows(is_incomplete, f"have a missing feature value, {result}")
    yield from _count_rows(is_unfitted, f"{_UNFITTED_GROUP}, and get no prediction")
    yield from _count_rows(is_extrapolated, "are extrapolated beyond the training rows")


def _format_inverse_notes(
    model: "Model", inputs: "PredictionInput", columns: "PredictionColumns"
) -> Iterator[str]:
    feature = model.features[0]
    unit = feature.unit_description and f", in {feature.unit_description}"
    yield f"Predictions are of {feature.name}{unit}."
    names = " or ".join(column.name for column in model.inverse_inputs)
    is_unfitted = model.find_unfitted_rows(inputs.x)
    for rows, problem in (
        ((inputs.x != inputs.x).any(axis=1) & ~inputs.unseen, f"have no value of {names}"),
        (is_unfitted, _UNFITTED_GROUP),
        (columns["extrapolated"] & ~inputs.unseen, "are outside the curve's range"),
        (columns["solutions"] > 1, "have several solutions"),
    ):
        yield from _count_rows(rows, f"{problem}, and get no prediction")


def _count_rows(rows: "Mask", predicate: str) -> Iterator[str]:
    """Yield a sentence with the number of selected rows, unless that is 0."""
    if count := int(rows.sum()):
        yield f"{count:,} of {len(rows):,} rows {predicate}."
