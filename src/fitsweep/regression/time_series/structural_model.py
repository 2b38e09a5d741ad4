"""Harvey's basic structural model at irregular times: its restricted likelihood and its posterior.

y = regressors @ coefficients + level + seasons + noise. Rows of one time share the level and the
seasons, so the filter runs on their means. The regressors are filtered beside the target, which
gives their coefficients by generalized least squares (de Jong's augmented filter).
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy.sparse import csr_array
from scipy.special import exprel

from fitsweep.core.arrays import Array
from fitsweep.regression.time_series.components import Components
from fitsweep.regression.time_series.kalman import StateSpace, run_filter, run_smoother
from fitsweep.regression.time_series.local_level import (
    LocalLevel,
    compute_transition,
    integrate_slope,
)
from fitsweep.regression.time_series.seasonality import Period, Season

# Relative to the diagonal, it keeps the Gram matrix of collinear regressors positive definite.
_JITTER = 1e-11
# The noise variance is estimated again from this last share of the times, and at least this many.
_RECENT_SHARE, _MIN_RECENT_TIMES = 0.25, 20


@dataclass(frozen=True)
class Hyperparameters:
    """Variances, up to a common scale, and rates. A variance of 0 leaves its component out.

    step : the unit of time of the other fields.
    season_variances : the prior variance of the season of each of `periods`.
    level_variance, slope_variance : what the level and the slope gain in a step.
    season_drift : the share of its prior variance that a season gains in a cycle.
    """

    step: float
    periods: tuple[Period, ...] = ()
    season_variances: tuple[float, ...] = ()
    noise_variance: float = 1.0
    level_variance: float = 0.0
    decay_rate: float = 0.0
    slope_variance: float = 0.0
    slope_decay_rate: float = 1.0
    season_drift: float = 0.0

    @property
    def has_level(self) -> bool:
        return bool(self.level_variance or self.slope_variance)

    @property
    def seasons(self) -> list[tuple[Period, float]]:
        """The periods that are in the model, with their variances."""
        return [pair for pair in zip(self.periods, self.season_variances, strict=True) if pair[1]]


class StructuralModel:
    """One series, under any hyperparameters.

    Parameters
    ----------
    times, y, weights : (rows,), in any order. Times may repeat.
    regressors : (rows, count), to which an intercept is added.
    """

    def __init__(self, times: Array, regressors: Array, y: Array, weights: Array) -> None:
        regressors = regressors[:, np.ptp(regressors, axis=0) > 0]
        regressors = (regressors - regressors.mean(axis=0)) / np.ptp(regressors, axis=0)
        self._y_center, self._y_scale = y.mean(), np.ptp(y) or 1.0
        columns = np.column_stack([np.ones(len(y)), regressors, (y - y.mean()) / self._y_scale])
        self._unit_weight, self._row_count = weights.mean(), len(y)
        self._dof = max(len(y) - 1 - regressors.shape[1], 1)

        self.times, indices = np.unique(times, return_inverse=True)
        weights = weights / self._unit_weight
        self._total_weights = np.bincount(indices, weights)
        shares = weights / self._total_weights[indices]
        self._means = csr_array((shares, (indices, np.arange(len(y))))) @ columns
        deviations = columns - self._means[indices]
        self._within_gram = (deviations.T * weights) @ deviations
        self._intervals = np.diff(self.times, prepend=self.times[0])
        # A search changes one variance at a time, which leaves these parts as they are.
        self._build_season = cache(lambda p: (p.build_terms(self.times), p.compute_spectrum()))
        self._build_transitions = cache(partial(_build_transitions, self._intervals))

    def compute_deviance(self, parameters: Hyperparameters) -> float:
        """Compute -2 log restricted likelihood at the best scale, up to a constant."""
        innovations, variances, *_ = run_filter(self._build_state_space(parameters), self._means)
        log_pivots = 2 * np.log(
            self._compute_gram_factor(parameters, innovations, variances).diagonal()
        )
        return float(
            self._dof * log_pivots[-1]
            + log_pivots[:-1].sum()
            + np.log(variances).sum()
            + (self._row_count - len(self.times)) * np.log(parameters.noise_variance)
        )

    def smooth_components(self, parameters: Hyperparameters) -> Components:
        """Compute the posterior of the level and the seasons, at the fitted coefficients."""
        state_space, step = self._build_state_space(parameters), parameters.step
        innovations, variances, gains, covariance = run_filter(state_space, self._means)
        factor = self._compute_gram_factor(parameters, innovations, variances)
        coefficients = np.linalg.solve(factor[:-1, :-1].T, factor[-1, :-1])
        residuals = innovations[:, -1] - innovations[:, :-1] @ coefficients
        states, signal_variances = run_smoother(state_space, residuals, variances, gains)
        states *= self._y_scale
        center = 0.0 if parameters.decay_rate else states[:, 0].mean()
        intercept = self._y_center + coefficients[0] * self._y_scale + center

        # A series that grows gets noisier, and its forecasts continue from the latest noise.
        recent = slice(-max(int(_RECENT_SHARE * len(self.times)), _MIN_RECENT_TIMES), None)
        scale = max(factor[-1, -1] ** 2 / self._dof, np.mean((residuals**2 / variances)[recent]))
        scale *= self._y_scale**2
        season_diffusion = sum(variance / period.length for period, variance in parameters.seasons)
        diffusion = parameters.level_variance / step + parameters.season_drift * season_diffusion
        span, decay_rate = np.ptp(self.times), parameters.decay_rate / step
        level = LocalLevel(
            self.times,
            states[:, 0] - center,
            scale * signal_variances,
            decay_rate,
            scale * diffusion,
            # The trend's slope is known no better than the level's change over the span allows.
            drift_variance=scale * diffusion * exprel(-2 * decay_rate * span) / span,
            slope=states[-1, 1] / step,
            slope_variance=scale * covariance[1, 1] / step**2,
            slope_decay_rate=parameters.slope_decay_rate / step,
            slope_diffusion=scale * parameters.slope_variance / step**3,
        )
        periods = [period for period, _ in parameters.seasons]
        stops = np.cumsum([2] + [2 * period.harmonic_count for period in periods])
        blocks = np.split(states.T, stops)[1:-1]
        seasons = (Season(p, self.times, block) for p, block in zip(periods, blocks, strict=True))
        noise_variance = scale * parameters.noise_variance * self._unit_weight
        return Components(intercept, level, tuple(seasons), noise_variance)

    def _compute_gram_factor(
        self, parameters: Hyperparameters, innovations: Array, variances: Array
    ) -> Array:
        """Return the Cholesky factor of the whitened [regressors | y]. Its last entry is √RSS."""
        gram = (innovations.T / variances) @ innovations
        gram += self._within_gram / parameters.noise_variance
        return np.linalg.cholesky(gram + np.diag(_JITTER * gram.diagonal() + 1e-100)).astype(float)

    def _build_state_space(self, parameters: Hyperparameters) -> StateSpace:
        transitions, level_noise, slope_noise, integrated_noise = self._build_transitions(
            parameters.step, parameters.decay_rate, parameters.slope_decay_rate
        )
        loadings = [np.ones_like(level_noise), np.zeros_like(level_noise)]
        state_variances = [
            parameters.level_variance * level_noise + parameters.slope_variance * integrated_noise,
            parameters.slope_variance * slope_noise,
        ]
        for period, variance in parameters.seasons:
            shares = parameters.season_drift * self._intervals / period.length
            shares[0] = 1
            terms, spectrum = self._build_season(period)
            loadings.append(terms)
            state_variances.append(np.outer(shares, variance * spectrum))
        return StateSpace(
            np.column_stack(loadings),
            parameters.noise_variance / self._total_weights,
            transitions,
            np.column_stack(state_variances),
        )


def _build_transitions(
    intervals: Array, step: float, decay_rate: float, slope_decay_rate: float
) -> tuple[Array, Array, Array, Array]:
    """Return the transitions of `StateSpace`, and three variances that each interval adds.

    They are those of the level, the slope and the slope's integral, at diffusion 1.
    """
    steps = intervals / step
    decay, level_noise = compute_transition(steps, decay_rate)
    slope_decay, slope_noise = compute_transition(steps, slope_decay_rate)
    slope_factor, integrated_noise = integrate_slope(steps, slope_decay_rate)
    # A process that decays starts from its stationary variance. A random walk starts at 0,
    # because the intercept is free.
    slope_noise[0] = 1 / (2 * slope_decay_rate)
    level_noise[0] = decay_rate and 1 / (2 * decay_rate)
    transitions = np.column_stack([decay, slope_factor, slope_decay])
    return transitions, level_noise, slope_noise, integrated_noise
