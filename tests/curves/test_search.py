"""The search finds certified and reference minima without starting values."""

from dataclasses import replace

import numpy as np
import pytest
from curve_problems import (
    MODEL_FORMS,
    NIST_DIRECTORY,
    Problem,
    read_nist_problems,
    simulate_model_form,
    simulate_named_curve,
    solve_problem,
)
from scipy.optimize import least_squares

from fitsweep.core.errors import InputError
from fitsweep.curves.named import NAMED_CURVES
from fitsweep.curves.profile import compute_profile_intervals


@pytest.mark.slow
@pytest.mark.skipif(not NIST_DIRECTORY.is_dir(), reason="NIST's sets are not in ../shared/data")
def test_nist_certified_values():
    for name, problem in read_nist_problems().items():
        solution = solve_problem(problem)
        # Exchangeable terms may come in any order.
        estimates, errors = np.sort([solution.estimates[0], solution.standard_errors[0]])
        assert solution.minima.converged[0], name
        assert estimates == pytest.approx(sorted(problem.parameters.values()), rel=1e-7), name
        if name != "Lanczos1":  # its residuals are rounding error
            assert errors == pytest.approx(sorted(problem.standard_errors.values()), rel=1e-6), name


@pytest.mark.slow
@pytest.mark.parametrize("name", MODEL_FORMS)
def test_hard_model_forms_in_any_units(name):
    problem = simulate_model_form(name, np.random.default_rng(1))
    reference_rss = problem.compute_reference_rss()
    for x_unit, y_unit in [(1, 1), (1e-5, 1e4), (1e6, 1e-6)]:
        y_unit = 1 if name == "arctangent" else y_unit  # it has no parameter for the scale of y
        solution = solve_problem(replace(problem, x=problem.x * x_unit, y=problem.y * y_unit))
        assert solution.minima.converged[0]
        assert solution.total_rss / y_unit**2 <= reference_rss * (1 + 1e-6)


@pytest.mark.parametrize("name", NAMED_CURVES)
def test_named_curves_reach_the_reference_minimum(name):
    rng = np.random.default_rng(2)
    for _ in range(8):
        problem = simulate_named_curve(name, rng)
        solution = solve_problem(problem)
        assert solution.total_rss <= problem.compute_reference_rss() * (1 + 1e-6)
        residuals = problem.y - problem.predict(solution.minima.estimates[0])
        assert solution.total_rss == pytest.approx(residuals @ residuals, rel=1e-6, abs=0)


def build_exact_problem(curve, x, **parameters):
    problem = Problem(curve, ["x"], x[:, None], x, parameters)
    return replace(problem, y=problem.predict(parameters.values()))


@pytest.mark.parametrize(
    ("curve", "parameters"),
    [
        ("logistic4", {"bottom": 1, "top": 9, "ec50": 3, "hill": -1.5}),
        ("biexponential", {"amplitude1": 2, "rate1": 3, "amplitude2": 5, "rate2": 0.2}),
        ("sinusoid", {"offset": 1, "amplitude": 2, "period": 1.7, "phase": -2.9}),
        ("gaussian", {"offset": 1, "height": -2, "center": 7, "width": 0.3}),
        ("a*exp(-(x - m)^2/s^2)", {"a": 3, "m": 4, "s": 2}),
        ("a*exp(-k*x) + b*exp(-m*x)", {"a": 3, "k": 0.1, "b": 1, "m": 2}),
        ("a + b*x", {"a": -1, "b": 2}),
    ],
)
def test_exact_data_give_the_conventional_parameters(curve, parameters):
    solution = solve_problem(build_exact_problem(curve, np.linspace(0, 10, 40), **parameters))
    assert solution.minima.converged[0]
    assert solution.minima.estimates[0] == pytest.approx(list(parameters.values()), rel=1e-8)


def test_overflow_far_from_the_origin_is_not_converged():
    shifted = build_exact_problem(
        "a*exp(k*(x - 2000)) + c", np.arange(2000, 2020.0), a=9, k=-0.3, c=1
    )
    assert solve_problem(shifted).minima.estimates[0] == pytest.approx([9, -0.3, 1])
    solution = solve_problem(replace(shifted, curve="exponential"))
    assert solution.has_overflow.all()
    assert compute_profile_intervals(solution, 0.95)[:, 0, 1].tolist() == [-np.inf, np.inf]


def test_many_cycles_in_many_rows():
    parameters = {"offset": 0, "amplitude": 1, "period": 0.07, "phase": 1}
    problem = build_exact_problem("sinusoid", np.linspace(0, 10, 5000), **parameters)
    assert solve_problem(problem).minima.estimates[0, 2] == pytest.approx(0.07)


@pytest.mark.parametrize(
    "bounds",
    [
        {"bottom": (0, None)},
        {"hill": (-1, 0), "top": (None, 8)},
        {"ec50": (4, 5)},
        {"ec50": (0, 2)},
    ],
)
def test_bounds_match_scipy(bounds):
    parameters = {"bottom": -1, "top": 9, "ec50": 3, "hill": -1.5}
    problem = build_exact_problem("logistic4", np.geomspace(0.1, 100, 20), **parameters)
    solution = solve_problem(problem, bounds=bounds)
    limits = solution.problem.bounds
    expected = least_squares(
        lambda values: problem.predict(values) - problem.y,
        np.clip(list(parameters.values()), *limits),
        bounds=limits,
        ftol=1e-14,
        xtol=1e-14,
    )
    assert solution.minima.converged[0]
    assert solution.minima.estimates[0] == pytest.approx(expected.x, rel=1e-5, abs=1e-7)


def test_fixed_plateaus_allow_a_falling_curve():
    parameters = {"bottom": 0, "top": 100, "ec50": 3, "hill": -1.5}
    problem = build_exact_problem("logistic4", np.geomspace(0.1, 100, 8), **parameters)
    solution = solve_problem(problem, fixed={"bottom": 0, "top": 100})
    assert solution.minima.estimates[0] == pytest.approx([0, 100, 3, -1.5])
    assert solution.total_dof == 6


def test_start_selects_among_equal_minima_but_not_a_worse_one():
    problem = build_exact_problem("a*exp(-(x - m)^2/s^2)", np.linspace(0, 10, 30), a=3, m=4, s=2)
    assert solve_problem(problem, start={"s": -1}).minima.estimates[0] == pytest.approx([3, 4, -2])
    assert solve_problem(problem, start={"m": 1e4}).minima.estimates[0] == pytest.approx([3, 4, 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"hil": 1}}, "fixed has 'hil'.*Did you mean 'hill'"),
        ({"start": {"ec50": 0}}, "start has ec50=0. Give a positive"),
        ({"start": {"top": "high"}}, "Give a finite number"),
        ({"start": [1, 2]}, "Give a mapping"),
        ({"bounds": {"top": (2, 1)}}, "lower < upper"),
        ({"bounds": {"top": 2}}, r"Give \(lower, upper\)"),
        ({"fixed": {"top": 5}, "bounds": {"top": (0, 1)}}, "outside its bounds"),
        ({"fixed": dict.fromkeys(["top", "bottom", "ec50", "hill"], 1)}, "every parameter"),
    ],
)
def test_invalid_constraints_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        solve_problem(simulate_named_curve("logistic4", np.random.default_rng(0)), **options)


@pytest.mark.parametrize(
    ("curve", "x", "message"),
    [
        ("logistic4", [1, 1, 2, 2, 3, 3], "4 parameters need .* there are 3"),
        ("logistic4", [-1, 0, 1, 2, 3], "negative value -1"),
        ("a*log(x)", [-1, 1, 2], "undefined"),
    ],
)
def test_unusable_rows_are_rejected(curve, x, message):
    x = np.array(x, float)
    with pytest.raises(InputError, match=message):
        solve_problem(Problem(curve, ["x"], x[:, None], x, {}))
