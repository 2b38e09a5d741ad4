"""The correct digits of each least-squares solver by degree, against exact arithmetic."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.linalg import lstsq
from sklearn.linear_model import LinearRegression

from fitsweep.core.arrays import Array, Sample
from fitsweep.families.polynomial.form import PolynomialForm
from fitsweep.families.polynomial.grid import PolynomialGrid
from fitsweep.families.polynomial.scoring import predict_grid
from fitsweep.families.polynomial.solver import fit_grid
from fitsweep.report.lesson import exact_arithmetic

DEGREES = range(1, 21)
MAX_DIGITS = 16  # the precision of float64


@dataclass(frozen=True)
class SolverAccuracy:
    """The accuracy of the solvers' fitted values.

    Parameters
    ----------
    shift, divisor
        Every solver receives (x - shift) / divisor.
    correct_digits
        For each solver, -log10 of its relative error at each of `DEGREES`.
    """

    shift: float
    divisor: float
    correct_digits: dict[str, list[float]]

    def find_first_degree_below(self, solver: str, min_digits: float) -> int | None:
        pairs = zip(DEGREES, self.correct_digits[solver], strict=True)
        return next((degree for degree, digits in pairs if digits < min_digits), None)


def measure_solver_accuracy(raw_x: Array, y: Array) -> SolverAccuracy:
    """Fit `y` on `raw_x` with each solver and degree, and compare with the exact fitted values."""
    # Division by a power of two is exact, so the solvers and the fractions get the same problem.
    shift, divisor = raw_x.min(), 2 ** np.round(np.log2(np.ptp(raw_x)))
    x = (raw_x - shift) / divisor
    points = np.unique(x)
    equations = exact_arithmetic.build_normal_equations(
        list(map(Fraction, x)), list(map(Fraction, y)), range(DEGREES[-1] + 1)
    )
    solutions = exact_arithmetic.solve_nested_models(equations)
    correct_digits: dict[str, list[float]] = {name: [] for name in _SOLVERS}
    for degree in DEGREES:
        exact = [
            exact_arithmetic.evaluate_polynomial(solutions[degree], Fraction(p)) for p in points
        ]
        expected = np.array(exact, dtype=float)
        for name, solver in _SOLVERS.items():
            error = np.abs(solver(x, y, degree, points) - expected).max() / np.abs(expected).max()
            # fmin maps the NaN of a failed solver to an error of 1, which is zero correct digits.
            error = max(np.fmin(error, 1), 10.0**-MAX_DIGITS)
            correct_digits[name].append(float(np.log10(1 / error)))
    return SolverAccuracy(float(shift), float(divisor), correct_digits)


def _build_design(x: Array, degree: int) -> Array:
    return np.vander(x, degree + 1, increasing=True)


def _predict_with_normal_equations(x: Array, y: Array, degree: int, points: Array) -> Array:
    design = _build_design(x, degree)
    try:
        return _build_design(points, degree) @ np.linalg.solve(design.T @ design, design.T @ y)
    except np.linalg.LinAlgError:
        return np.full_like(points, np.nan)


def _predict_with_sklearn(x: Array, y: Array, degree: int, points: Array) -> Array:
    model = LinearRegression().fit(_build_design(x, degree)[:, 1:], y)
    return model.predict(_build_design(points, degree)[:, 1:])


def _predict_with_scipy(x: Array, y: Array, degree: int, points: Array) -> Array:
    return _build_design(points, degree) @ lstsq(_build_design(x, degree), y)[0]


def _predict_with_numpy(x: Array, y: Array, degree: int, points: Array) -> Array:
    return np.asarray(np.polynomial.Polynomial.fit(x, y, degree)(points), dtype=float)


def _predict_with_fitsweep(x: Array, y: Array, degree: int, points: Array) -> Array:
    grid = PolynomialGrid((degree,), (0.0,), PolynomialForm())
    fits = fit_grid(Sample.from_table(x[:, None], y), grid)
    return predict_grid(fits, points[None], grid).ravel()


_SOLVERS: dict[str, Callable[[Array, Array, int, Array], Array]] = {
    "Normal equations": _predict_with_normal_equations,
    "scikit-learn": _predict_with_sklearn,
    "scipy.linalg.lstsq": _predict_with_scipy,
    "numpy Polynomial.fit": _predict_with_numpy,
    "fitsweep": _predict_with_fitsweep,
}
