"""The diagnostics of a table's model: residuals, influence, bands, effects and nested errors."""

import numpy as np
from pandas import DataFrame, concat

from fitsweep.core.arrays import get_subsample_slice
from fitsweep.core.parallel import Workers
from fitsweep.regression.assessment.curve_band import (
    build_band_points,
    has_log_axis,
    label_groups,
    select_drawn_groups,
)
from fitsweep.regression.assessment.nested_cv import run_nested_cv
from fitsweep.regression.assessment.records import ModelInspection
from fitsweep.regression.assessment.residuals import describe_residuals
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.cross_validation import get_weights
from fitsweep.regression.fitting import TableFit
from fitsweep.regression.inspection.effects import compute_effects
from fitsweep.regression.model_search import Progress
from fitsweep.regression.output.messages import format_row_numbers
from fitsweep.regression.output.summary import FittedModel
from fitsweep.sources.table import Table
from fitsweep.tables.dataset import Dataset

_MAX_EXAMINED_ROWS, _MAX_PLOTTED_ROWS, _INFLUENTIAL_ROW_COUNT = 50_000, 2000, 10
_BAND_POINT_COUNT, _MAX_EFFECTS = 200, 8


def inspect_model(
    model: FittedModel,
    table: Table,
    config: ModelConfig,
    workers: Workers,
    progress: Progress | None = None,
) -> ModelInspection:
    """Compute the diagnostics that a report shows.

    Parameters
    ----------
    model : fitted to all rows of `table`, with `config`.
    progress : called with the fraction of the work that is done.
    """
    fit, data, description = model.table_predictor, table.data, model.description
    inliers = fit.unimputed_inliers
    # A selected model is tested on the same rows under either outlier policy, so both compare.
    tests_outliers = config.has_fixed_degree and not config.excludes_outliers
    untested_rows = [] if tests_outliers else description.wild_rows
    return ModelInspection(
        description,
        *_compute_row_diagnostics(fit),
        _compute_bands(fit) if _has_one_column(fit) else None,
        compute_effects(fit.predict, inliers, list(description.importance)[:_MAX_EFFECTS]),
        f"The residuals are dominated by {format_row_numbers(description.wild_rows)}."
        if description.wild_rows and not config.excludes_outliers
        else describe_residuals(fit),
        None
        if config.curve
        else run_nested_cv(data, config, table.splitter, workers, progress, untested_rows),
        has_log_axis(fit),
    )


def _has_one_column(fit: TableFit) -> bool:
    """Whether the table has one column, besides that of a curve's groups."""
    return fit.raw_data.x.shape[1] - (fit.config.by is not None) == 1


def _compute_row_diagnostics(fit: TableFit) -> tuple[DataFrame, DataFrame]:
    """Return the residuals of the rows to plot, and the rows of the largest Cook's distance.

    A large table is sampled. The rows to plot always include the outliers, even excluded ones.
    """
    data, trend = fit.selected.data, fit.trend_fit
    sample = np.arange(len(data.y))[get_subsample_slice(len(data.y), _MAX_EXAMINED_ROWS)]
    by_error = np.argsort(-np.abs(fit.selected.out_of_fold_predictions - data.y))
    examined = np.union1d(sample, by_error[:_MAX_PLOTTED_ROWS])
    rows = _build_residual_table(fit, data.take_rows(examined))
    is_sampled, weights = np.isin(examined, sample), get_weights(data)[examined]

    leverages = weights * trend.predictor.predict_variance(data.x[examined])
    squares = weights * np.square(rows["residual"].to_numpy())
    residual_dof = len(data.y) - trend.effective_parameters
    variance = squares[is_sampled].mean() * len(data.y) / max(residual_dof, 1e-9)
    if residual_dof < 0.999 or variance <= 1e-26 * np.max(weights * np.square(data.y[examined])):
        variance = np.nan  # an exact fit: its residuals are rounding error
    # A row of leverage 1 has no Cook's distance, and is ranked first.
    complements = np.where(leverages < 1 - 1e-9, 1 - leverages, np.nan)
    distances = squares / variance / complements**2 * leverages
    distances /= trend.effective_parameters or np.nan
    ranking = np.argsort(-np.nan_to_num(distances, nan=np.inf), kind="stable")
    influential = rows.assign(leverage=leverages, cooks_distance=distances)
    influential = influential.iloc[ranking[:_INFLUENTIAL_ROW_COUNT]]

    drawn = select_drawn_groups(fit, rows[is_sampled])
    plotted = [drawn.iloc[get_subsample_slice(max(len(drawn), 1), _MAX_PLOTTED_ROWS)]]
    plotted.append(influential[rows.columns])
    if len(fit.outlier_indices):
        outliers = fit.raw_data.take_rows(fit.outlier_indices[:_MAX_PLOTTED_ROWS])
        plotted.append(_build_residual_table(fit, fit.imputer.transform_dataset(outliers)))
    # Stacked rows share their row number.
    keys = [name for name in ("row", "observed", "group") if name in rows]
    rows = select_drawn_groups(fit, concat(plotted).drop_duplicates(keys))
    return rows.sort_values("row", ignore_index=True), influential.reset_index(drop=True)


def _build_residual_table(fit: TableFit, data: Dataset) -> DataFrame:
    predicted = fit.compute_fitted_values(data.x)
    x = {"x": data.x[:, 0]} if _has_one_column(fit) else {}
    table = DataFrame({"row": data.row_numbers, **x, "observed": data.y, "predicted": predicted})
    return table.assign(residual=data.y - predicted, **label_groups(fit, data.x))


def _compute_bands(fit: TableFit) -> DataFrame:
    x = build_band_points(fit, _BAND_POINT_COUNT)
    prediction, lower, upper = fit.predict_with_bounds(x)
    _, curve_lower, curve_upper = fit.predict_with_bounds(x, kind="mean")
    return DataFrame(
        {
            "x": x[:, 0],
            **label_groups(fit, x),
            "prediction": prediction,
            "curve_lower": curve_lower,
            "curve_upper": curve_upper,
            "lower": lower,
            "upper": upper,
        }
    )
