"""Inferring the bounds of a target that is a count or a proportion."""

from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.noise import is_rounding_error
from fitsweep.regression.table_predictor import TargetRange
from fitsweep.tables.dataset import Dataset


def infer_target_range(data: Dataset, cv_rmse: float) -> TargetRange:
    """Infer the lower and the upper bound, each None if there is no evidence of one.

    Noisy non-negative integers are counts. Values within [0, 1], or percentages within [0, 100],
    are proportions at an end that they come near: a precise line may lie there by its units alone.
    """
    y, maximum = data.y, 100.0 if data.outcome.unit == "%" else 1.0
    if y.min() < 0 or data.outcome.transform or is_rounding_error(cv_rmse, y):
        return None, None
    reach = THRESHOLDS.max_bound_distance * cv_rmse
    is_proportion = y.max() <= maximum
    has_lower = y.min() == 0 or (y % 1 == 0).all() or (is_proportion and y.min() < reach)
    has_upper = is_proportion and maximum - y.max() < reach
    return 0.0 if has_lower else None, maximum if has_upper else None
