"""The posterior mode of positive hyperparameters, by Newton's method.

Their logs have a hierarchical normal prior, prior_mean + prior_factor @ u for standard normal u, so
features share their variances and length scales unless the data say otherwise.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from fitsweep.core.arrays import Array

_MAX_EVALUATIONS, _SECANT_COUNT = 25, 3
# The search ends with a step that would lower the loss by less: a tighter bound predicts no better.
_MIN_EXPECTED_GAIN = 0.03


class Expansion(NamedTuple):
    """A loss to second order, along some directions in the log hyperparameters.

    gradient : (directions,).
    information : (directions, directions), the average of the observed and the expected
        information (Gilmour, Thompson and Cullis, 1995). With a = C⁻¹y it is
        (dC a)' C⁻¹ (dC a) / 2 over the noise variance, so it needs no further factorization.
    """

    value: float
    gradient: Array
    information: Array


# Takes the hyperparameters, and the directions as (hyperparameters, directions).
Loss = Callable[[Array, Array], Expansion]


def find_map_hyperparameters(
    loss: Loss, prior_mean: Array, prior_factor: Array, start: Array | None = None
) -> Array:
    """Find the posterior mode by Newton's method, halving any step that raises the loss.

    The information is the curvature only near the mode of a well-specified model. So it is damped
    by the root of the gradient's norm (Mishchenko, 2023), and gets BFGS updates from recent steps.

    prior_mean: (hyperparameters,), of their logs. prior_factor: (hyperparameters, latents).
    start: the hyperparameters of a similar problem, from which to search.
    """

    def compute_hyperparameters(latents: Array) -> Array:
        return np.exp(np.clip(prior_mean + prior_factor @ latents, -20, 18))

    def expand_objective(latents: Array) -> Expansion:
        value, gradient, information = loss(compute_hyperparameters(latents), prior_factor)
        gradient = gradient + latents
        information += (1 + np.linalg.norm(gradient) ** 0.5) * np.eye(len(latents))
        return Expansion(value + float(latents @ latents) / 2, gradient, information)

    latents = np.zeros(prior_factor.shape[1])
    if start is not None:
        latents += np.linalg.lstsq(prior_factor, np.log(start) - prior_mean)[0]
    current = expand_objective(latents)
    secants: deque[tuple[Array, Array]] = deque(maxlen=_SECANT_COUNT)
    step = _solve_newton_step(current, secants)
    for _ in range(_MAX_EVALUATIONS):
        if (expected_gain := -current.gradient @ step / 2) < _MIN_EXPECTED_GAIN:
            # Near an exact fit, rounding can make the curvature indefinite and the step ascend.
            return compute_hyperparameters(latents + step * (expected_gain > 0))
        trial = expand_objective(latents + step)
        if (change := trial.gradient - current.gradient) @ step > 0:
            secants.append((step, change))
        if trial.value < current.value:
            latents, current, step = latents + step, trial, _solve_newton_step(trial, secants)
        else:
            step = step / 2
    return compute_hyperparameters(latents)


def _solve_newton_step(expansion: Expansion, secants: Iterable[tuple[Array, Array]]) -> Array:
    """secants: earlier steps, each with the change of the gradient along it."""
    curvature = expansion.information.copy()
    for step, change in secants:
        predicted = curvature @ step
        curvature += np.outer(change, change) / (change @ step)
        curvature -= np.outer(predicted, predicted) / (predicted @ step)
    return -np.linalg.solve(curvature, expansion.gradient).astype(float)
