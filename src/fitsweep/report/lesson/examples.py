"""Worked examples of the squared loss, the ridge penalty and feature scaling."""

from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.report.lesson import exact_arithmetic
from fitsweep.report.lesson.line_fit import DISTANCES, LITRES, X, Y

_DEGREE = 3
_ALPHA = 0.1
READINGS = (1, 2, 6, 9)
READINGS_WITH_OUTLIER = (1, 2, 6, 90)
SCALED_DEGREES = range(1, 7)
TOLERANCE = 1e-6


@dataclass(frozen=True)
class LocationLosses:
    """The absolute and the squared loss of one constant fitted to `readings`."""

    readings: tuple[int, ...]

    def compute_absolute_loss(self, estimate: Fraction | float) -> Fraction | float:
        return sum(abs(reading - estimate) for reading in self.readings)

    def compute_squared_loss(self, estimate: Fraction | float) -> Fraction | float:
        return sum((reading - estimate) ** 2 for reading in self.readings)

    @property
    def absolute_minima(self) -> tuple[int, int]:
        """The bounds of the minimizers. The loss is piecewise linear, so both are readings."""
        minimum = min(map(self.compute_absolute_loss, self.readings))
        minimizers = [r for r in self.readings if self.compute_absolute_loss(r) == minimum]
        return min(minimizers), max(minimizers)

    @property
    def squared_minimum(self) -> Fraction:
        return Fraction(sum(self.readings), len(self.readings))


@dataclass(frozen=True)
class RidgeExample:
    """An underdetermined polynomial fit. Coefficients are in ascending powers.

    Parameters
    ----------
    alpha, rank
        The penalty, and the rank of X'X.
    eigenvalues, penalized_eigenvalues
        Those of X'X and of X'X + alpha I, descending.
    interpolants
        A few of the infinitely many solutions without a penalty.
    solution
        The unique ridge solution.
    """

    alpha: float
    rank: int
    eigenvalues: Array
    penalized_eigenvalues: Array
    interpolants: list[Array]
    solution: Array


def solve_ridge_example() -> RidgeExample:
    """Fit a cubic to three points, with and without a penalty."""
    design = np.vander(X, _DEGREE + 1, increasing=True)
    gram = design.T @ design
    penalized_gram = gram + _ALPHA * np.eye(_DEGREE + 1)

    equations = exact_arithmetic.build_normal_equations(DISTANCES, LITRES, range(_DEGREE + 1))
    solutions = exact_arithmetic.solve_nested_models(equations)
    rank = len(solutions)
    eigenvalues = np.linalg.eigvalsh(gram)[::-1]
    eigenvalues[rank:] = 0  # exactly, where floating point leaves rounding error
    parabola = np.append(np.array(solutions[-1], dtype=float), 0)
    null_vector = np.polynomial.polynomial.polyfromroots(X)
    return RidgeExample(
        alpha=_ALPHA,
        rank=rank,
        eigenvalues=eigenvalues,
        penalized_eigenvalues=np.linalg.eigvalsh(penalized_gram)[::-1],
        interpolants=[parabola + factor * null_vector for factor in (-1, -0.5, 0.5, 1)],
        solution=np.linalg.solve(penalized_gram, design.T @ Y),
    )


@dataclass(frozen=True)
class ScalingExample:
    """The conditioning of one scaling of a feature, and gradient descent on a line in it.

    Descent starts at zero, with a step size of 1 / the Hessian's largest eigenvalue. Each step
    multiplies the error along an eigenvector by a constant, so any step has a closed form.

    Parameters
    ----------
    name, x
        The scaling's name, and the scaled feature.
    mse
        The training MSE of the least-squares line.
    condition_numbers
        Those of X'X at each of `SCALED_DEGREES`.
    contraction_factors
        1 - eigenvalue / the largest eigenvalue, for each eigenvector of X'X.
    initial_fractions
        The fraction of the initial excess loss along each eigenvector.
    """

    name: str
    x: Array
    mse: float
    condition_numbers: list[float]
    contraction_factors: Array
    initial_fractions: Array

    def compute_excess_fraction(self, step_count: int) -> float:
        """Compute the fraction of the initial excess loss that remains after `step_count` steps."""
        return float(self.initial_fractions @ self.contraction_factors ** (2 * step_count))

    @property
    def step_count(self) -> int:
        """The number of steps that reduce the excess loss to `TOLERANCE` of its initial value."""
        steps = range(2**62)
        return bisect_left(steps, True, key=lambda n: self.compute_excess_fraction(n) <= TOLERANCE)


def compare_scalings(x: Array, y: Array) -> list[ScalingExample]:
    """Analyze the fit of `y` on `x` as it is, and min-max scaled to [0, 1] and to [-1, 1]."""
    raw = list(map(Fraction, x))
    low, high = min(raw), max(raw)
    unit = [(value - low) / (high - low) for value in raw]
    scalings = {"raw": raw, "[0, 1]": unit, "[−1, 1]": [2 * value - 1 for value in unit]}
    return [_analyze_scaling(name, values, y) for name, values in scalings.items()]


def _analyze_scaling(name: str, values: list[Fraction], y: Array) -> ScalingExample:
    powers = range(SCALED_DEGREES[-1] + 1)
    equations = exact_arithmetic.build_normal_equations(values, list(map(Fraction, y)), powers)
    x = np.array(values, dtype=float)
    coefficients = np.array(exact_arithmetic.solve_nested_models(equations)[1], dtype=float)
    design = np.vander(x, 2, increasing=True)
    eigenvalues, eigenvectors = np.linalg.eigh(design.T @ design)
    excess_losses = eigenvalues * (eigenvectors.T @ coefficients) ** 2
    return ScalingExample(
        name=name,
        x=x,
        mse=float(np.mean((design @ coefficients - y) ** 2)),
        condition_numbers=_compute_condition_numbers(tuple(row[:-1] for row in equations)),
        contraction_factors=1 - eigenvalues / eigenvalues[-1],
        initial_fractions=excess_losses / excess_losses.sum(),
    )


def _compute_condition_numbers(gram: exact_arithmetic.Matrix) -> list[float]:
    """Invert `gram` exactly, since float64 cannot resolve eigenvalue ratios below 1e-16."""
    size = len(gram)
    augmented = tuple(
        (*row, *(Fraction(i == j) for j in range(size))) for i, row in enumerate(gram)
    )
    reduced = exact_arithmetic.reduce_leading_blocks(augmented)
    condition_numbers = []
    for degree in SCALED_DEGREES:
        block = np.array(gram, dtype=float)[: degree + 1, : degree + 1]
        inverse = np.array(reduced[degree], dtype=float)[:, size:]
        condition_numbers.append(float(np.linalg.norm(block, 2) * np.linalg.norm(inverse, 2)))
    return condition_numbers
