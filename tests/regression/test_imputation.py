import numpy as np
import pytest
from sklearn.linear_model import Ridge

from fitsweep import InputError
from fitsweep.regression.preprocessing.imputation import fit_imputer


def test_imputer_regresses_on_correlated_features():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3)) @ np.array([[1, 2, 0], [0, 0.5, 0], [0, 0, 1]]) + 10
    x[::3, 1] = np.nan
    imputer = fit_imputer(x)
    imputed = imputer.impute(np.array([[11, np.nan, 10], [11, 12, np.nan]]))
    assert imputed.ravel() == pytest.approx([11, 12, 10, 11, 12, 10], abs=0.06)
    assert imputer.sds[1] == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize("shape", [(30, 8), (8, 30)])
def test_imputer_is_ridge_regression_on_standardized_columns(shape):
    x = np.random.default_rng(0).normal(size=shape).cumsum(axis=1)
    x[:2, 3] = np.nan
    z = np.delete((x - x.mean(axis=0)) / x.std(axis=0), 3, axis=1)
    mean = x[2:, 3].mean()
    ridge = Ridge(shape[1] - 1, fit_intercept=False).fit(z[2:], x[2:, 3] - mean)
    imputer = fit_imputer(x)
    expected = np.clip(mean + ridge.predict(z[:2]), x[2:, 3].min(), x[2:, 3].max())
    assert imputer.impute(x)[:2, 3] == pytest.approx(expected)
    residuals = x[2:, 3] - mean - ridge.predict(z[2:])
    assert imputer.sds[3] ** 2 == pytest.approx(np.mean(residuals * (x[2:, 3] - mean)))


def test_too_many_incomplete_columns_are_refused():
    x = np.random.default_rng(0).normal(size=(5, 2000))
    x[0] = np.nan
    with pytest.raises(InputError, match=r"2,000 of the 2,000 .* up to 1,000"):
        fit_imputer(x)
