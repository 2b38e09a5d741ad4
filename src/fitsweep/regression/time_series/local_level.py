"""The fitted level of a time series: its mean and variance at any time.

Over an interval d the level decays by exp(-decay_rate d) and gains the variance
diffusion (1 - exp(-2 decay_rate d)) / (2 decay_rate). That is an Ornstein-Uhlenbeck process, and
at decay_rate 0 a random walk. The slope is another such process, which the level integrates.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import exprel

from fitsweep.core.arrays import Array
from fitsweep.regression.schema import FiniteArray, FiniteFloat


@dataclass(frozen=True)
class LocalLevel:
    """The posterior of the level at some knots, and the process that extends it to other times.

    knots, means, variances : (knot_count,), with two or more rising times.
    drift, drift_variance : the mean and variance of the error in the trend's slope after the knots.
    slope, slope_variance : the posterior of the slope at the last knot.
    """

    knots: FiniteArray
    means: FiniteArray
    variances: FiniteArray
    decay_rate: FiniteFloat = 0.0
    diffusion: FiniteFloat = 0.0
    drift: FiniteFloat = 0.0
    drift_variance: FiniteFloat = 0.0
    slope: FiniteFloat = 0.0
    slope_variance: FiniteFloat = 0.0
    slope_decay_rate: FiniteFloat = 0.0
    slope_diffusion: FiniteFloat = 0.0

    def __post_init__(self) -> None:
        shapes = {values.shape for values in (self.knots, self.means, self.variances)}
        if shapes != {(self.knots.size,)} or self.knots.size < 2:
            raise ValueError("knots, means and variances must have one length, of 2 or more")

    def predict(self, times: Array) -> tuple[Array, Array]:
        """Return the mean and the variance of the level at each time."""
        nearest = np.clip(times, self.knots[0], self.knots[-1])
        mean, variance = self._interpolate_knots(nearest)
        horizons = np.abs(times - nearest)
        decay, added_variance = compute_transition(horizons, self.decay_rate)
        slope_factor, slope_noise = integrate_slope(horizons, self.slope_decay_rate)
        change = (times > nearest) * (slope_factor * self.slope + horizons * self.drift)
        return decay * mean + change, (
            decay**2 * variance
            + self.diffusion * added_variance
            + self.drift_variance * horizons**2
            + self.slope_variance * slope_factor**2
            + self.slope_diffusion * slope_noise
        )

    def compute_horizons(self, times: Array) -> Array:
        """Return each time's distance from the range of the knots."""
        return np.abs(times - np.clip(times, self.knots[0], self.knots[-1]))

    def resample_knots(self, knots: Array) -> Self:
        """Keep the posterior at other knots."""
        means, variances = self.predict(knots)
        return replace(self, knots=knots, means=means, variances=variances)

    def convert_to_variance(self) -> Self:
        """Predict 0, with the level's square as a part of the variance."""
        squares = self.means**2 + self.variances
        variances = np.maximum(squares.mean(), [0, squares[-1]])
        return replace(self, knots=self.knots[[0, -1]], means=np.zeros(2), variances=variances)

    def _interpolate_knots(self, times: Array) -> tuple[Array, Array]:
        """Condition on the two neighbouring knots, which suffice for a Markov process."""
        right = np.clip(np.searchsorted(self.knots, times), 1, len(self.knots) - 1)
        left = right - 1
        decay_in, variance_in = compute_transition(times - self.knots[left], self.decay_rate)
        decay_out, variance_out = compute_transition(self.knots[right] - times, self.decay_rate)
        total = variance_out + decay_out**2 * variance_in
        left_weight, right_weight = decay_in * variance_out / total, decay_out * variance_in / total
        bridge_variance = self.diffusion * variance_in * variance_out / total
        mean, variance = (
            left_weight * values[left] + right_weight * values[right]
            for values in (self.means, self.variances)
        )
        return mean, variance + bridge_variance


def compute_transition(intervals: Array, decay_rate: float) -> tuple[Array, Array]:
    """Return the factor by which each interval shrinks the process, and the variance it adds.

    The variance is that at diffusion 1.
    """
    return np.exp(-decay_rate * intervals), intervals * exprel(-2 * decay_rate * intervals)


def integrate_slope(intervals: Array, decay_rate: float) -> tuple[Array, Array]:
    """Return the level's change for a slope that starts at 1, and its variance at diffusion 1."""
    change = intervals * exprel(-decay_rate * intervals)
    if not decay_rate:
        return change, intervals**3 / 3
    variance = intervals - 2 * change + compute_transition(intervals, decay_rate)[1]
    return change, np.maximum(variance, 0) / decay_rate**2
