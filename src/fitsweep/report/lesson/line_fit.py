"""A straight line of fuel against distance, fitted by five methods and without an intercept."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.linalg import lstsq
from sklearn.linear_model import LinearRegression

from fitsweep.core.arrays import Array
from fitsweep.report.lesson import exact_arithmetic

DISTANCES = tuple(map(Fraction, (1, 2, 4)))
LITRES = tuple(map(Fraction, (2, 4, 7)))
X, Y = np.array([DISTANCES, LITRES], dtype=float)
FORECAST_DISTANCE = 10

_INITIAL_WEIGHTS = (0.0, 3.0)  # off the loss's major axis, so that the path shows both eigenvectors
_STABLE_STEP_SIZE, _UNSTABLE_STEP_SIZE = 0.038, 0.045


@dataclass(frozen=True)
class Line:
    """The model litres = `k` * distance + `b`, in fractions or in floating point."""

    k: Fraction | float
    b: Fraction | float

    def predict(self, distance: Fraction | float) -> Fraction | float:
        return self.k * distance + self.b

    @property
    def residuals(self) -> list[Fraction | float]:
        return [y - self.predict(x) for x, y in zip(DISTANCES, LITRES, strict=True)]

    @property
    def sum_of_squares(self) -> Fraction | float:
        return sum(residual**2 for residual in self.residuals)


@dataclass(frozen=True)
class DescentPath:
    """Gradient descent with `step_size`. `lines` has the initial line, then one for each step."""

    step_size: float
    lines: list[Line]


@dataclass(frozen=True)
class LineFitExample:
    """The worked example.

    Parameters
    ----------
    equations, operations
        The gradient of the sum of squares set to zero, and the row operations that solve that.
    solution, lines_by_method
        The exact least-squares line, and the line that each method finds.
    hessian_eigenvalues
        The eigenvalues of 2 X'X, ascending.
    converging, diverging
        Gradient descent with a stable and an unstable step size.
    through_origin, lstsq_output_without_intercept
        The fit without a column of ones, and the first two values that `lstsq` returns for it.
    """

    equations: exact_arithmetic.Matrix
    operations: list[exact_arithmetic.RowOperation]
    solution: Line
    lines_by_method: dict[str, Line]
    hessian_eigenvalues: Array
    converging: DescentPath
    diverging: DescentPath
    through_origin: Line
    lstsq_output_without_intercept: tuple[float, float]

    @property
    def max_stable_step_size(self) -> float:
        return 2 / self.hessian_eigenvalues[-1]

    @property
    def misinterpreted_line(self) -> Line:
        """The line that results from using lstsq's residual sum of squares as the intercept."""
        return Line(self.through_origin.k, self.through_origin.sum_of_squares)


def solve_line_example() -> LineFitExample:
    normal_equations = exact_arithmetic.build_normal_equations(DISTANCES, LITRES, powers=(1, 0))
    equations = tuple(tuple(2 * entry for entry in row) for row in normal_equations)
    (origin_slope,), (k, b) = exact_arithmetic.solve_nested_models(equations)

    design = np.column_stack([X, np.ones_like(X)])
    regression = LinearRegression().fit(X[:, None], Y)
    converging = _run_gradient_descent(design, _STABLE_STEP_SIZE, max_steps=10_000)
    lstsq_slope, lstsq_residual, *_ = lstsq(X[:, None], Y)
    return LineFitExample(
        equations=equations,
        operations=list(exact_arithmetic.reduce_rows(equations)),
        solution=Line(k, b),
        lines_by_method={
            "Row reduction": Line(k, b),
            "Normal equations": Line(*np.linalg.solve(design.T @ design, design.T @ Y)),
            "scipy.linalg.lstsq": Line(*lstsq(design, Y)[0]),
            "scikit-learn": Line(regression.coef_[0], regression.intercept_),
            "Gradient descent": converging.lines[-1],
        },
        hessian_eigenvalues=np.linalg.eigvalsh(2 * design.T @ design),
        converging=converging,
        diverging=_run_gradient_descent(design, _UNSTABLE_STEP_SIZE, max_steps=100),
        through_origin=Line(origin_slope, Fraction(0)),
        lstsq_output_without_intercept=(lstsq_slope.item(), lstsq_residual.item()),
    )


def _run_gradient_descent(design: Array, step_size: float, max_steps: int) -> DescentPath:
    weights = np.array(_INITIAL_WEIGHTS)
    lines = [Line(*weights)]
    for _ in range(max_steps):
        gradient = 2 * design.T @ (design @ weights - Y)
        if np.linalg.norm(gradient) < 1e-9:
            break
        weights = weights - step_size * gradient
        lines.append(Line(*weights))
    return DescentPath(step_size, lines)
