"""Checking that a simulation's `truth` is the conditional mean of its y."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.core.errors import InputError
from fitsweep.core.formatting import format_number
from fitsweep.core.uncertainty import compute_critical_t

_SIGNIFICANCE = 1e-9
# A bias below this fraction of the noise SD adds under 0.25% to the noise variance.
_MIN_RELATIVE_BIAS = 0.05
_BIN_COUNT = 8
_MAX_TESTED_FEATURES, _MAX_PAIRED_FEATURES = 100, 12


def check_truth(x: Array, y: Array, truth: Array, feature_names: Sequence[str]) -> None:
    """Raise InputError if y - truth has a nonzero mean, overall or in some region of x.

    This is a conditional moment test: one t test for each region, on the residual sums of whole
    draws, since the rows within a draw may be dependent.

    Parameters
    ----------
    x
        (draws, rows, features).
    y, truth
        (draws, rows).
    feature_names
        The names of the features, for the message.
    """
    residuals = y - truth
    noise = np.sqrt(np.square(residuals).mean())
    min_bias = max(_MIN_RELATIVE_BIAS * noise, 1e-6 * np.abs(y).max())
    critical_t = compute_critical_t(len(y) - 1, _SIGNIFICANCE)
    for region, mask in _iter_regions(x, truth, feature_names):
        row_count = max(int(mask.sum()), 1)
        sums = (residuals * mask).sum(axis=1)
        bias = sums.sum() / row_count
        # The second term stops skewed noise from understating the standard error.
        se = max(sums.std(ddof=1) * np.sqrt(len(y)) / row_count, noise / np.sqrt(row_count))
        if abs(bias) > max(critical_t * se, min_bias):
            raise InputError(
                f"is not the mean of y: y - truth(X) averages {format_number(bias, 2)}{region}, so "
                "bias and noise would be wrong. Make truth return the mean of the y that draw "
                "generates at X, or leave truth out.",
                "truth",
            )


def _iter_regions(
    x: Array, truth: Array, feature_names: Sequence[str]
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield (description, mask): all rows, quantile bins, and quadrants of feature pairs."""
    yield "", np.ones(truth.shape, dtype=bool)
    features = list(zip(feature_names, np.moveaxis(x, 2, 0), strict=True))
    for name, values in [("truth(X)", truth), *features[:_MAX_TESTED_FEATURES]]:
        edges = np.quantile(values, np.linspace(0, 1, _BIN_COUNT + 1))
        for low, high in dict.fromkeys(pairwise(edges)):
            bounds = f"{format_number(low, 3)} to {format_number(high, 3)}"
            yield f" where {name} is {bounds}", (low <= values) & (values <= high)
    is_high = [(name, values > values.mean()) for name, values in features[:_MAX_PAIRED_FEATURES]]
    for index, (first, first_is_high) in enumerate(is_high):
        for second, second_is_high in is_high[:index]:
            yield f" where {second} and {first} are both high", first_is_high & second_is_high
