"""A model's errors on labelled rows."""

from dataclasses import dataclass

import numpy as np

from fitsweep.core.arrays import Array


@dataclass(frozen=True)
class Scores:
    """The keys of `fitsweep score --json`. All are unweighted.

    Parameters
    ----------
    bias : the mean of prediction - target.
    coverage : the share of targets within their interval; None if the model has no intervals.
    """

    row_count: int
    rmse: float
    mae: float
    bias: float
    coverage: float | None


def compute_scores(y: Array, prediction: Array, lower: Array, upper: Array) -> Scores | None:
    """Score the rows that have a target and a finite prediction; None if there is no such row.

    Parameters
    ----------
    y, prediction, lower, upper : (rows,), with NaN for a missing value.
    """
    rows = np.isfinite(y) & np.isfinite(prediction)
    if not rows.any():
        return None
    errors, is_covered = (prediction - y)[rows], ((lower <= y) & (y <= upper))[rows]
    return Scores(
        row_count=len(errors),
        rmse=float(np.hypot.reduce(np.abs(errors)) / np.sqrt(len(errors))),
        mae=float(np.abs(errors).mean()),
        bias=float(errors.mean()),
        coverage=None if np.isnan(lower[rows]).all() else float(is_covered.mean()),
    )
