"""Row weights, against statsmodels and against repeating or removing the rows."""

import numpy as np
import pytest
from oracle import ExactFit

from fitsweep.core.arrays import Sample
from fitsweep.families.polynomial.form import PolynomialForm
from fitsweep.families.polynomial.grid import PolynomialGrid
from fitsweep.families.polynomial.refinement import refine_least_squares
from fitsweep.families.polynomial.scoring import compute_grid_mse, predict_grid
from fitsweep.families.polynomial.selection import SELECTION_RULES, SelectionCriteria
from fitsweep.families.polynomial.solver import fit_grid

RNG = np.random.default_rng(1)
X = RNG.uniform(2, 9, (14, 2))
Y = np.sin(X[:, 0]) + 0.2 * RNG.standard_normal(14)
COUNTS = np.array([0, 1, 3, 2, 0, 1, 1, 4, 2, 1, 5, 1, 2, 0])
# Rows of weight 0 would change every scaling, and overflow, if they had any effect.
X[COUNTS == 0] *= 1e60
FORMS = [{}, {"scale": "standard"}, {"intercept": "none"}, {"basis": "legendre"}]


def repeat_rows(x, counts):
    return np.repeat(x, counts, axis=0), np.repeat(Y, counts)


def build_weighted_sample(x, weights=COUNTS):
    return Sample.from_table(x, Y, weights.astype(float))


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize(
    ("features", "degree", "alpha"), [(1, 3, 0), (1, 4, 0.5), (1, 12, 0), (2, 2, 0.1), (2, 4, 0)]
)
@pytest.mark.slow
def test_integer_weights_equal_repeated_rows(form, features, degree, alpha):
    x = X[:, :features]
    grid = PolynomialGrid((degree,), (alpha,), PolynomialForm(**form), (None,) * features)
    fits = fit_grid(build_weighted_sample(x), grid)
    exact = ExactFit(*repeat_rows(x, COUNTS), degree, alpha, **form)
    assert fits.train_mse.item() == pytest.approx(
        exact.compute_mse(*repeat_rows(x, COUNTS)), abs=1e-12
    )
    assert fits.underdetermined.item() == (alpha == 0 and degree > 3)
    expected = exact.compute_mse(*repeat_rows(x + 0.1, COUNTS**2))
    # One fit is scored by its predictions, and many through the test rows' factor.
    for copies in (1, 30):
        actual = compute_grid_mse([fits] * copies, build_weighted_sample(x + 0.1, COUNTS**2), grid)
        assert actual[0].item() == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize(("degree", "alpha"), [(3, 0), (3, 0.5), (11, 0)])
@pytest.mark.slow
def test_leave_one_out_removes_the_full_weight_of_a_row(form, degree, alpha):
    x, total = X[:, :1], 0
    for row in np.flatnonzero(COUNTS):
        others = repeat_rows(x, np.where(np.arange(14) == row, 0, COUNTS))
        total += COUNTS[row] * ExactFit(*others, degree, alpha, **form).compute_mse(
            x[[row]], Y[[row]]
        )
    criteria = SelectionCriteria(
        build_weighted_sample(x), PolynomialGrid((degree,), (alpha,), PolynomialForm(**form))
    )
    assert criteria.compute_leave_one_out_mse().item() == pytest.approx(
        total / COUNTS.sum(), rel=1e-7
    )


@pytest.mark.slow
def test_fit_leverage_and_refinement_match_statsmodels():
    import statsmodels.api as sm

    x = np.geomspace(1, 1000, 14)[:, None]
    weights = x[:, 0] ** -2
    sample, grid = build_weighted_sample(x, weights), PolynomialGrid((2,), (0,), PolynomialForm())
    design = np.vander(x[:, 0], 3)
    reference = sm.WLS(Y, design, weights).fit()
    fits, criteria = fit_grid(sample, grid), SelectionCriteria(sample, grid)
    assert predict_grid(fits, x.T, grid).ravel() == pytest.approx(reference.fittedvalues, rel=1e-8)
    variance = criteria.hat_matrix.compute_predictions_and_leverages(sample.x)[1].ravel()
    assert variance * reference.scale == pytest.approx(
        reference.get_prediction(design).var_pred_mean
    )
    assert 14 * np.log(criteria.compute_bic().item() * weights.mean()) == pytest.approx(
        reference.bic - 14 * (1 + np.log(2 * np.pi)) + np.log(weights).sum()
    )
    perturbed = fits.coefficients[0, :, 0] + 1e-3
    whitening_matrix = criteria.hat_matrix.whitening_matrices[0, 0]
    correction, squared_error = refine_least_squares(
        sample, fits.bases[0], grid.terms, whitening_matrix, perturbed
    )
    assert correction == pytest.approx([-1e-3] * 3)
    assert squared_error == pytest.approx(reference.ssr)


@pytest.mark.parametrize("rule", SELECTION_RULES)
@pytest.mark.parametrize("features", [1, 2])
@pytest.mark.parametrize("groups", [None, np.arange(14) // 2])
def test_rules_ignore_zero_weight_rows_and_the_scale_of_weights(rule, features, groups):
    x, has_weight = X[:, :features], COUNTS > 0

    def compute_scores(sample, groups, alpha):
        grid = PolynomialGrid((0, 1, 2), (0, alpha), PolynomialForm(), (None,) * features)
        return SELECTION_RULES[rule](SelectionCriteria(sample, grid, groups))

    unweighted = Sample.from_table(x[has_weight], Y[has_weight])
    expected = compute_scores(unweighted, None if groups is None else groups[has_weight], 0.1)
    scale_factor = 8 if rule == "marginal likelihood" else 1
    assert compute_scores(
        build_weighted_sample(x, 8 * has_weight), groups, 0.8
    ) / scale_factor == pytest.approx(expected)


@pytest.mark.parametrize("rule", ["default", "leave-one-out", "BIC", "marginal likelihood"])
@pytest.mark.parametrize("features", [1, 2])
def test_zero_weight_rows_can_differ_between_seeds(rule, features):
    x = np.log(X[:, :features])
    grid = PolynomialGrid((1, 2), (0, 0.1), PolynomialForm(), (None,) * features)
    weights = np.array([COUNTS, np.roll(COUNTS, 2)], dtype=float)
    batch = Sample(np.array([x.T, x.T]), np.array([Y, Y]), weights=weights)
    expected = [
        SELECTION_RULES[rule](SelectionCriteria(build_weighted_sample(x, seed_weights), grid))
        for seed_weights in weights
    ]
    assert SELECTION_RULES[rule](SelectionCriteria(batch, grid)) == pytest.approx(
        np.dstack(expected)
    )
