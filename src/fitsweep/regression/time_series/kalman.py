"""The Kalman filter and smoother of a structural time series model (Durbin and Koopman, 2012).

The state is (level, slope, seasonal coefficients). From one time to the next the level and the
slope are multiplied by [[a, b], [0, c]], and each seasonal coefficient takes a random-walk step.
"""

from typing import NamedTuple

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.core.compiled import compile_reduction_kernel


class StateSpace(NamedTuple):
    """A linear Gaussian model whose state has mean 0 before the first time.

    loadings : (times, states), the observation's coefficients on the state.
    noise_variances : (times,), of the observations.
    transitions : (times, 3), the entries a, b and c that lead to each time.
    state_variances : (times, states), added on reaching each time. Row 0 is the prior.
    """

    loadings: Array
    noise_variances: Array
    transitions: Array
    state_variances: Array


@compile_reduction_kernel
def run_filter(model: StateSpace, columns: Array) -> tuple[Array, Array, Array, Array]:
    """Filter several columns of observations at once, as they share their gains.

    Parameters
    ----------
    columns : (times, column_count).

    Returns the innovations (times, column_count), their variances (times,), the gains
    (times, states) and the covariance of the last state (states, states).
    """
    time_count, state_count = model.loadings.shape
    means = np.zeros((columns.shape[1], state_count))
    covariance = np.zeros((state_count, state_count))
    innovations, variances = columns.copy(), model.noise_variances.copy()
    gains = np.zeros((time_count, state_count))
    for t in range(time_count):
        a, b, c = model.transitions[t]
        loading, gain = model.loadings[t], gains[t]
        _transform_columns(means, a, b, 0.0, c)
        _transform_columns(covariance, a, b, 0.0, c)
        _transform_columns(covariance.T, a, b, 0.0, c)
        for i in range(state_count):
            covariance[i, i] += model.state_variances[t, i]
            gain[i] = _compute_dot_product(covariance[i], loading)
        variances[t] += _compute_dot_product(gain, loading)
        for i in range(state_count):
            factor = gain[i] / variances[t]
            for j in range(state_count):
                covariance[i, j] -= factor * gain[j]
        for i in range(state_count):
            gain[i] /= variances[t]
        for column in range(len(means)):
            innovations[t, column] -= _compute_dot_product(means[column], loading)
            for i in range(state_count):
                means[column, i] += gain[i] * innovations[t, column]
    return innovations, variances, gains, covariance


@compile_reduction_kernel
def run_smoother(
    model: StateSpace, innovations: Array, variances: Array, gains: Array
) -> tuple[Array, Array]:
    """Compute the posterior of the state given all times, by the backward recursion for r and N.

    Parameters
    ----------
    innovations, variances, gains : from `run_filter`, with the innovations of one column.

    Returns the state's mean (times, states), and the variance of loadings @ state (times,).
    """
    time_count, state_count = model.loadings.shape
    score, information = np.zeros((1, state_count)), np.zeros((state_count, state_count))
    states, signal_variances = np.zeros((time_count, state_count)), np.zeros(time_count)
    weighted_gain = np.zeros(state_count)
    for t in range(time_count - 1, -1, -1):
        loading, gain, noise = model.loadings[t], gains[t], model.noise_variances[t]
        for i in range(state_count):
            weighted_gain[i] = _compute_dot_product(information[i], gain)
        precision = 1 / variances[t] + _compute_dot_product(gain, weighted_gain)
        signal_variances[t] = max(noise - noise**2 * precision, 0.0)
        smoothing_error = innovations[t] / variances[t] - _compute_dot_product(gain, score[0])
        for i in range(state_count):
            score[0, i] += smoothing_error * loading[i]
            states[t, i] = model.state_variances[t, i] * score[0, i]
            factor = precision * loading[i] - weighted_gain[i]
            for j in range(state_count):
                information[i, j] += factor * loading[j] - loading[i] * weighted_gain[j]
        a, b, c = model.transitions[t]
        _transform_columns(score, a, 0.0, b, c)
        _transform_columns(information, a, 0.0, b, c)
        _transform_columns(information.T, a, 0.0, b, c)
    # So far `states` holds the smoothed disturbances, which the transitions now accumulate.
    for t in range(1, time_count):
        a, b, c = model.transitions[t]
        states[t, 0] += a * states[t - 1, 0] + b * states[t - 1, 1]
        states[t, 1] += c * states[t - 1, 1]
        for i in range(2, state_count):
            states[t, i] += states[t - 1, i]
    return states, signal_variances


@compile_reduction_kernel
def _transform_columns(matrix: Array, a: float, b: float, c: float, d: float) -> None:
    """Multiply the first two entries of each row by [[a, b], [c, d]], in place."""
    for row in range(len(matrix)):
        first, second = matrix[row, 0], matrix[row, 1]
        matrix[row, 0], matrix[row, 1] = a * first + b * second, c * first + d * second


@compile_reduction_kernel
def _compute_dot_product(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total
