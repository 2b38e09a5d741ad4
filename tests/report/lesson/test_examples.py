from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitsweep.report.lesson import exact_arithmetic, examples, solver_accuracy
from fitsweep.report.lesson.examples import LocationLosses, solve_ridge_example
from fitsweep.report.lesson.line_fit import solve_line_example
from fitsweep.sources.diabetes import load_glucose


def test_five_methods_give_same_line():
    example = solve_line_example()
    assert example.equations == ((42, 14, 76), (14, 6, 26))
    assert example.operations[-1].result == ((1, 0, Fraction(23, 14)), (0, 1, Fraction(1, 2)))
    assert example.solution.sum_of_squares == Fraction(1, 14)
    assert len(example.lines_by_method) == 5
    for line in example.lines_by_method.values():
        assert (line.k, line.b) == pytest.approx((23 / 14, 1 / 2), abs=1e-8)


def test_descent_diverges_above_max_stable_step_size():
    example = solve_line_example()
    assert example.max_stable_step_size == pytest.approx(2 / (24 + 520**0.5))
    assert example.converging.step_size < example.max_stable_step_size < example.diverging.step_size
    assert example.diverging.lines[-1].sum_of_squares > 1e6


def test_lstsq_without_intercept_returns_slope_and_residual():
    example = solve_line_example()
    line = example.through_origin
    assert (line.k, line.sum_of_squares) == (Fraction(38, 21), Fraction(5, 21))
    assert example.lstsq_output_without_intercept == pytest.approx((38 / 21, 5 / 21))


@given(st.lists(st.tuples(st.integers(-5, 5), st.integers(-9, 9)), min_size=1, max_size=9))
def test_exact_residuals_are_orthogonal_to_design(points):
    x, y = ([Fraction(value) for value in column] for column in zip(*points, strict=True))
    fits = exact_arithmetic.solve_nested_models(
        exact_arithmetic.build_normal_equations(x, y, range(5))
    )
    assert len(fits) == min(5, len(set(x)))
    for fit in fits:
        for power in range(len(fit)):
            assert (
                sum(
                    point**power * (value - exact_arithmetic.evaluate_polynomial(fit, point))
                    for point, value in points
                )
                == 0
            )


@given(st.lists(st.integers(-20, 20), min_size=1, max_size=8))
def test_loss_minima_are_medians_and_mean(readings):
    losses, ordered = LocationLosses(tuple(readings)), sorted(readings)
    assert losses.absolute_minima == (ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2])
    minimum, step = losses.squared_minimum, Fraction(1, 1000)
    assert (
        losses.compute_squared_loss(minimum - step)
        == losses.compute_squared_loss(minimum + step)
        > losses.compute_squared_loss(minimum)
    )


def test_ridge_raises_every_eigenvalue_by_alpha():
    ridge = solve_ridge_example()
    assert ridge.rank == np.count_nonzero(ridge.eigenvalues) == 3
    assert ridge.penalized_eigenvalues == pytest.approx(ridge.eigenvalues + ridge.alpha)
    for fit in ridge.interpolants:
        assert np.polyval(fit[::-1], [1, 2, 4]) == pytest.approx([2, 4, 7])


def test_condition_number_matches_high_precision_oracle():
    x, y = load_glucose()
    raw = examples.compare_scalings(x, y)[0]
    size = examples.SCALED_DEGREES[-1] + 1
    gram = [[sum(int(point) ** (i + j) for point in x) for j in range(size)] for i in range(size)]
    with mpmath.workdps(100):
        eigenvalues = mpmath.eigsy(mpmath.matrix(gram), eigvals_only=True)
    assert raw.condition_numbers[-1] == pytest.approx(float(max(eigenvalues) / min(eigenvalues)))


def test_closed_form_step_count_matches_iteration():
    x, y = load_glucose()
    raw, *scaled = examples.compare_scalings(x, y)
    for scaling in scaled:
        design = np.vander(scaling.x, 2)
        weights, steps = np.zeros(2), 0
        threshold = scaling.mse + examples.TOLERANCE * (np.mean(y**2) - scaling.mse)
        while np.mean((design @ weights - y) ** 2) > threshold:
            weights -= design.T @ (design @ weights - y) / np.linalg.norm(design, 2) ** 2
            steps += 1
        assert scaling.step_count == steps
        assert scaling.mse == pytest.approx(raw.mse)


@pytest.mark.slow
def test_solver_accuracy_matches_lesson_text():
    result = solver_accuracy.measure_solver_accuracy(*load_glucose())
    assert all(digits[0] > 13 for digits in result.correct_digits.values())
    assert min(result.correct_digits["fitsweep"]) > 13
    assert result.find_first_degree_below("fitsweep", 6) is None
    assert result.find_first_degree_below("Normal equations", 6) < result.find_first_degree_below(
        "scipy.linalg.lstsq", 6
    )
