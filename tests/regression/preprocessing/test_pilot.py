"""The pilot fit against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm

from fitsweep.regression.preprocessing.pilot import PilotFit, compute_ranks


def test_the_pilot_fit_matches_weighted_least_squares():
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(30, 3)), rng.normal(size=30), rng.uniform(0.5, 2, 30)
    fit, design = PilotFit.fit(x, y, np.arange(30) < 25, weights), sm.add_constant(x)
    expected = sm.WLS(y[:25], design[:25], weights[:25]).fit()
    predictions, variances = fit.predict(x)
    np.testing.assert_allclose(predictions, expected.predict(design), atol=1e-7)
    np.testing.assert_allclose(
        variances * expected.scale, expected.get_prediction(design).var_pred_mean, rtol=1e-6
    )
    assert (fit.residual_sd**2, fit.residual_dof) == pytest.approx((expected.scale, 21))


def test_a_standardized_residual_is_the_same_whether_or_not_its_row_is_fitted():
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(12, 3)), rng.normal(size=12), rng.uniform(0.5, 2, 12)
    fits = [PilotFit.fit(x, y, np.arange(12) != row, weights) for row in range(12)]
    deleted = [fit.standardized_residuals[row] for row, fit in enumerate(fits)]
    fitted = PilotFit.fit(x, y, weights=weights).standardized_residuals
    np.testing.assert_allclose(fitted, deleted, rtol=1e-5)


def test_ranks_share_ties_and_center_missing_values():
    assert compute_ranks(np.array([5, np.nan, 1, 5, 9])).tolist() == [0, 0, -0.75, 0, 0.75]
