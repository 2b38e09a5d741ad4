"""Standard errors, profile intervals and group comparisons, against SciPy and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from curve_problems import Problem, solve_problem
from scipy import stats
from scipy.optimize import curve_fit, least_squares

from fitsweep.curves import profile
from fitsweep.curves.comparison import compute_contrasts, compute_f_test
from fitsweep.curves.profile import compute_profile_intervals, find_open_intervals

DOSES = np.repeat([0, *np.geomspace(0.01, 100, 7)], 3)


@np.errstate(all="ignore")
def logistic4(x, bottom, top, ec50, hill):
    return bottom + (top - bottom) / (1 + (ec50 / x) ** hill)


def solve_rows(curve, x, y, **options):
    return solve_problem(Problem(curve, ["x"], np.asarray(x, float)[:, None], y, {}), **options)


def simulate_groups(ec50s, seed=0):
    groups, x = np.repeat(np.arange(len(ec50s)), len(DOSES)), np.tile(DOSES, len(ec50s))
    noise = np.random.default_rng(seed).normal(0, 4, len(x))
    return x, logistic4(x, 5, 100, np.array(ec50s)[groups], -1.2) + noise, groups


def compute_profile_t(compute_residuals, estimates, index, value, dof):
    """The profile t statistic at `value`, by MINPACK."""
    minimum = np.square(compute_residuals(estimates)).sum()
    result = least_squares(
        lambda others: compute_residuals(np.insert(others, index, value)),
        np.delete(estimates, index),
        method="lm",
    )
    return np.sqrt((2 * result.cost - minimum) / (minimum / dof))


def test_weighted_standard_errors_match_curve_fit():
    x, y, _ = simulate_groups([1])
    sd = np.random.default_rng(1).uniform(1, 3, len(x))
    solution = solve_rows("logistic4", x, y, weights=sd**-2)
    estimates, covariance = curve_fit(logistic4, x, y, [5, 100, 1, -1], sd, ftol=1e-14)
    assert solution.estimates[0] == pytest.approx(estimates, rel=1e-5)
    assert solution.standard_errors[0] == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-4)


def test_profile_of_a_linear_model_is_the_t_interval():
    x = np.arange(9.0)
    y = 2 + 0.1 * x + np.random.default_rng(0).normal(size=9)
    intervals = compute_profile_intervals(solve_rows("a + b*x", x, y), 0.9)
    expected = sm.OLS(y, sm.add_constant(x)).fit().conf_int(0.1)
    np.testing.assert_allclose(intervals[:, 0].T, expected, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_profile_ends_reach_the_critical_value(seed):
    x, y, _ = simulate_groups([3], seed)
    solution = solve_rows("logistic4", x, y)
    for (_, index), end in np.ndenumerate(compute_profile_intervals(solution, 0.95)[:, 0]):
        t = compute_profile_t(lambda p: logistic4(x, *p) - y, solution.estimates[0], index, end, 20)
        assert t == pytest.approx(stats.t.ppf(0.975, 20), rel=1e-3)


def test_ec50_of_logistic5_is_profiled_as_a_parameter():
    def compute_residuals(values):
        bottom, top, ec50, hill, asymmetry = values
        location = ec50 * (2 ** (1 / asymmetry) - 1) ** (1 / hill)
        return bottom + (top - bottom) / (1 + (location / x) ** hill) ** asymmetry - y

    x, y = np.geomspace(0.01, 100, 30), 0
    y = compute_residuals([0, 2, 1, 1.5, 0.6]) + np.random.default_rng(0).normal(0, 0.02, 30)
    solution = solve_rows("logistic5", x, y)
    estimates = solution.estimates[0, [0, 1, 5, 3, 4]]
    for end in compute_profile_intervals(solution, 0.95)[:, 0, 5]:
        t = compute_profile_t(compute_residuals, estimates, 2, end, 25)
        assert t == pytest.approx(stats.t.ppf(0.975, 25), rel=1e-3)
    jacobian = least_squares(compute_residuals, estimates).jac
    variance = np.linalg.inv(jacobian.T @ jacobian)[2, 2] * solution.residual_variance[0]
    assert solution.standard_errors[0, 5] == pytest.approx(np.sqrt(variance), rel=1e-4)


def test_half_life_follows_the_rate():
    x = np.linspace(0, 10, 20)
    y = 5 * np.exp(-0.4 * x) + np.random.default_rng(0).normal(0, 0.1, 20)
    solution = solve_rows("exponential", x, y)
    intervals = compute_profile_intervals(solution, 0.95)[:, 0]
    rate, error = solution.estimates[0, 1], solution.standard_errors[0, 1]
    assert solution.names[3:] == ["half_life", "doubling_time"]
    assert np.isnan(solution.estimates[0, 4])
    assert solution.standard_errors[0, 3] == pytest.approx(np.log(2) * error / rate**2)
    assert intervals[:, 3] == pytest.approx(-np.log(2) / intervals[:, 1])


@pytest.mark.parametrize("seed", range(6))
def test_plateau_that_is_not_reached_has_an_open_interval(seed):
    x = np.linspace(1, 10, 12)
    y = 2 * x + np.random.default_rng(seed).normal(0, 0.5, 12)
    solution = solve_rows("michaelis_menten", x, y)
    intervals = compute_profile_intervals(solution, 0.999)
    assert find_open_intervals(solution, intervals).all()
    assert np.isposinf(intervals[1]).all()
    km = intervals[0, 0, 1]
    rss = np.linalg.lstsq((x / (km + x))[:, None], y)[1][0]
    t = np.sqrt((rss / solution.total_rss - 1) * 10)
    assert t == pytest.approx(stats.t.ppf(0.9995, 10), rel=1e-3)


def test_minimum_at_infinity_is_not_converged():
    x = np.linspace(1, 10, 12)
    assert not solve_rows("michaelis_menten", x, x + 0.1 * x**2).minima.converged[0]


def test_redundant_parameters_are_not_identifiable():
    x = np.linspace(1, 10, 12)
    y = 1 + 2 * x + np.random.default_rng(0).normal(size=12)
    solution = solve_rows("a*b*x + c", x, y)
    assert solution.standard_errors[0] == pytest.approx(
        [np.inf, np.inf, sm.OLS(y, sm.add_constant(x)).fit().bse[0] * np.sqrt(10 / 9)], rel=1e-4
    )
    is_open = find_open_intervals(solution, compute_profile_intervals(solution, 0.95))
    assert is_open.tolist() == [[True, True, False]]


@pytest.mark.parametrize("constant", [0, 1e-9, 37.3, 100, -4e7])
def test_constant_group_determines_neither_ec50_nor_hill(constant):
    x, y, groups = simulate_groups([1, 1])
    solution = solve_rows("logistic4", x, np.where(groups, constant, y), groups=groups)
    is_open = find_open_intervals(solution, compute_profile_intervals(solution, 0.95))
    assert is_open[:, 2:].tolist() == [[False, False], [True, True]]
    contrasts = compute_contrasts(solution, 0.95)
    assert [c.p_value for c in contrasts if c.parameter in ("ec50", "hill")] == [1, 1, 1]


def test_exact_fit_determines_a_parameter_whose_value_is_zero():
    solution = solve_rows("logistic4", DOSES, logistic4(DOSES, 0, 100, 1, -1.2))
    intervals = compute_profile_intervals(solution, 0.95)
    np.testing.assert_allclose(intervals[:, 0], [[0, 100, 1, -1.2]] * 2, atol=1e-6)


def test_interval_stops_at_a_bound():
    x, y, _ = simulate_groups([1])
    solution = solve_rows("logistic4", x, y, bounds={"bottom": (6, None)}, fixed={"top": 100})
    intervals = compute_profile_intervals(solution, 0.95)
    assert intervals[0, 0, 0] == 6
    assert intervals[:, 0, 1].tolist() == [100, 100]
    assert not find_open_intervals(solution, intervals).any()


def test_groups_equal_separate_fits_and_a_bad_group_stops_no_other():
    x, y, groups = simulate_groups([0.1, 1, 2, 5])
    x[groups == 1], x[-1] = 1, 50
    order = np.random.default_rng(0).permutation(len(x))
    solution = solve_rows("logistic4", x[order], y[order], groups=groups[order])
    intervals = compute_profile_intervals(solution, 0.95)
    assert (solution.groups.tolist(), list(solution.failures)) == ([0, 2, 3], [1])
    for index, group in enumerate(solution.groups):
        alone = solve_rows("logistic4", x[groups == group], y[groups == group])
        assert solution.estimates[index] == pytest.approx(alone.estimates[0])
        assert solution.standard_errors[index] == pytest.approx(alone.standard_errors[0])
        assert intervals[:, index] == pytest.approx(compute_profile_intervals(alone, 0.95)[:, 0])


@pytest.fixture(scope="module")
def joint_fit():
    """Two groups that share their plateaus, and the same fit as one dense problem."""
    x, y, groups = simulate_groups([0.3, 20])

    def compute_residuals(values):
        return logistic4(x, *values[:2], values[2::2][groups], values[3::2][groups]) - y

    dense = least_squares(compute_residuals, [5, 100, 0.3, -1, 20, -1], method="lm", ftol=1e-15)
    covariance = np.linalg.inv(dense.jac.T @ dense.jac) * 2 * dense.cost / 42
    solution = solve_rows("logistic4", x, y, groups=groups, shared=["top", "bottom"])
    return solution, compute_residuals, dense.x, covariance


DENSE_INDICES = np.array([[0, 1, 2, 3], [0, 1, 4, 5]])


def test_shared_parameters_match_the_dense_fit(joint_fit):
    solution, compute_residuals, estimates, covariance = joint_fit
    assert solution.total_dof == 42
    assert solution.minima.converged.all()
    np.testing.assert_allclose(solution.estimates, estimates[DENSE_INDICES], rtol=1e-5)
    errors = np.sqrt(np.diag(covariance))
    np.testing.assert_allclose(solution.standard_errors, errors[DENSE_INDICES], rtol=1e-4)
    for (_, *index), end in np.ndenumerate(compute_profile_intervals(solution, 0.95)):
        t = compute_profile_t(compute_residuals, estimates, DENSE_INDICES[*index], end, 42)
        assert t == pytest.approx(stats.t.ppf(0.975, 42), rel=1e-3)


def test_contrasts_include_the_covariance_between_groups(joint_fit):
    solution, _, estimates, covariance = joint_fit
    difference, ratio, hill = compute_contrasts(solution, 0.95)
    assert (difference.parameter, ratio.kind, hill.parameter) == ("ec50", "ratio", "hill")
    gradient = np.array([0, 0, -1, 0, 1, 0])
    expected = np.sqrt(gradient @ covariance @ gradient)
    assert difference.standard_error == pytest.approx(expected, rel=1e-4)
    gradient = gradient / estimates
    spread = stats.t.ppf(0.975, 42) * np.sqrt(gradient @ covariance @ gradient)
    expected = estimates[4] / estimates[2] * np.exp([-spread, spread])
    assert [ratio.lower, ratio.upper] == pytest.approx(expected, rel=1e-4)


def test_contrast_of_separate_means_is_welchs_test():
    rng = np.random.default_rng(0)
    first, second = rng.normal(0, 1, 5), rng.normal(1, 3, 9)
    groups, y = np.repeat([0, 1], [5, 9]), np.concatenate([first, second])
    solution = solve_rows("a*x", np.ones(14), y, groups=groups)
    (contrast,) = compute_contrasts(solution, 0.95)
    welch = stats.ttest_ind(second, first, equal_var=False)
    assert contrast.p_value == pytest.approx(welch.pvalue)
    assert (contrast.lower, contrast.upper) == pytest.approx(welch.confidence_interval())
    test = compute_f_test(solution)
    assert (test.statistic, test.p_value) == pytest.approx(stats.f_oneway(first, second))


def test_many_groups_approximate_the_exact_joint_profile(monkeypatch):
    x, y, groups = simulate_groups(np.geomspace(0.1, 5, profile.MAX_EXACT_JOINT_GROUPS + 1))
    solution = solve_rows("logistic4", x, y, groups=groups, shared=["top", "bottom", "hill"])
    approximate = compute_profile_intervals(solution, 0.95)
    monkeypatch.setattr(profile, "MAX_EXACT_JOINT_GROUPS", 100)
    exact = compute_profile_intervals(solution, 0.95)
    assert (np.abs(approximate - exact) < 0.01 * (exact[1] - exact[0])).all()


def test_all_parameters_shared_is_the_pooled_fit():
    x, y, groups = simulate_groups([1, 2])
    shared = solve_rows("logistic4", x, y, groups=groups, shared=["top", "bottom", "ec50", "hill"])
    assert shared.estimates[1] == pytest.approx(
        solve_rows("logistic4", x, y).estimates[0], rel=1e-5
    )
    assert compute_f_test(shared) is None
