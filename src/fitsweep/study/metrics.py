"""Evaluating the user's metrics on each trial's test rows."""

from typing import Any

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.families.protocol import FitLog, Fitted, format_exception, merge_logs
from fitsweep.study.blocks import Block


def compute_metrics(block: Block, fitted: Fitted) -> tuple[dict[str, Array], FitLog]:
    """Evaluate every metric of the plan on every fit.

    Parameters
    ----------
    block
        The seeds and their test rows.
    fitted
        One method's fits at one size.

    Returns
    -------
    tuple[dict[str, Array], FitLog]
        The values of each metric, (settings, seeds), NaN where the fit or the metric failed; and
        the metrics' exceptions, under "metric NAME failed".
    """
    metrics, test = block.plan.metrics, block.test
    if not metrics:
        return {}, {}
    predictions = fitted.predict(test.x)
    values = {name: np.full(predictions.shape[:2], np.nan) for name in metrics}
    log: FitLog = {}
    for setting, seed_index in zip(*np.nonzero(~np.isnan(predictions).any(axis=2)), strict=True):
        rows = slice(test.row_counts[seed_index])
        for name, metric in metrics.items():
            # Arrays are copied, since a metric may modify them.
            keywords: dict[str, Any] = dict(block.trial_arguments[seed_index])
            if "X" in metric.names:
                keywords["X"] = test.x[seed_index, :, rows].T.copy()
            if "estimator" in metric.names:
                keywords["estimator"] = fitted.get_estimator(setting, seed_index, test.n_seeds)
            if test.weights is not None:
                keywords["sample_weight"] = test.weights[seed_index, rows].copy()
            y_true, y_pred = test.y[seed_index, rows], predictions[setting, seed_index, rows]
            try:
                value = metric(y_true.copy(), y_pred.copy(), keywords=keywords)
                values[name][setting, seed_index] = float(value)
            except Exception as error:
                log = merge_logs(log, {f"metric {name} failed": (1, format_exception(error))})
    return values, log
