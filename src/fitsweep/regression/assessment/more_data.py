"""Learning-curve extrapolation: the share of the test MSE that doubling the rows would remove.

Two estimates of the decrease in log test MSE are averaged. The last doubling of the learning curve
is direct, but noisy and biased upwards. The generalization gap, log test MSE less log training
MSE, is about 2 p / N for p parameters. Doubling N halves the variance term p / N, and so gains a
quarter of that gap.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.sources.splits import Splitter

# Each array is for the (likely, low, high) decrease, calibrated on benchmarks/more_data.py. They
# multiply the mean estimate, the last doubling's SD over the splits, and 1 / sqrt(test units).
_ESTIMATE_WEIGHTS, _SD_WEIGHTS = np.array([0.65, 0.3, 1.2]), np.array([0, -0.25, 0.1])
_SAMPLING_WEIGHTS = np.array([0, -0.15, 0.1])
# Allows for structure that the present rows are too few to show.
_OFFSETS = np.array([0, 0, 0.015])
# Both estimates are unbounded for a fit that diverges on few rows, or interpolates them.
_MAX_DECREASE, _MAX_GENERALIZATION_GAP = 1, 2
# Beyond the largest training size, the gain decays as N to minus these powers.
_DECAY_EXPONENTS = np.array([0.5, 1, 0])


@dataclass(frozen=True)
class DoublingGain:
    """The share of the test MSE that doubling the rows removes; NaN if the rows are too few."""

    likely: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def format_sentence(self) -> str:
        if math.isnan(self.likely):
            return "The rows are too few to estimate the gain from more."
        low, high = math.floor(100 * self.low), min(math.ceil(100 * self.high), 100)
        amount = f"{low}% to {high}%" if low > 0 else f"{high}% at most"
        return f"Doubling the rows should lower the test MSE by {amount}."


def estimate_doubling_gain(sizes: Sequence[int], errors: Array, splitter: Splitter) -> DoublingGain:
    """Extrapolate a learning curve to twice the table's rows.

    Parameters
    ----------
    sizes : training sizes, each twice the previous one.
    errors : (splits, sizes, 2), the test and the training MSE, all positive.
    """
    if len(sizes) < 2:
        return DoublingGain()
    log_test, log_train = np.log(errors).T
    last_decreases = log_test[-2] - log_test[-1]
    # In a time series the gap is mostly forecast error, which a longer history does not reduce.
    generalization_gap = 0 if splitter.unit == "time" else np.mean(log_test[-1] - log_train[-1])
    estimate = (
        np.clip(np.median(last_decreases), 0, _MAX_DECREASE)
        + np.clip(generalization_gap, 0, _MAX_GENERALIZATION_GAP) / 4
    ) / 2
    size_ratio = min(sizes[-1] / (splitter.n_rows - splitter.n_test), 1)
    decreases = _ESTIMATE_WEIGHTS * estimate * size_ratio**_DECAY_EXPONENTS
    decreases = np.maximum(decreases + _SD_WEIGHTS * last_decreases.std(ddof=1), 0)
    decreases += _SAMPLING_WEIGHTS / math.sqrt(splitter.n_test_units) + _OFFSETS
    return DoublingGain(*(-np.expm1(-decreases)).tolist())
