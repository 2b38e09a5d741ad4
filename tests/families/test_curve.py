"""The curve family in a sweep."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

import fitsweep as fs
from fitsweep.core.arrays import Sample


def test_true_form_has_the_excess_error_of_its_parameter_count():
    source = fs.Sine(noise=0.1)
    result = fs.sweep(
        source, model=fs.models.Curve(["sinusoid", "a + b*x"]), n_train=[200], seeds=64
    )
    errors = result.summary().set_index("curve")["test_mse_mean"]
    assert errors["sinusoid"] == pytest.approx(0.1**2 * (1 + 4 / 200), rel=0.03)
    line = fs.sweep(source, model=fs.models.Polynomial([1], [0]), n_train=[200], seeds=64)
    assert errors["a + b*x"] == pytest.approx(line.summary()["test_mse_mean"].item())


def fit_family(family, x, y, weights=None):
    source = fs.Table({f"x{index}": column for index, column in enumerate(x[0])}, y[0])
    return family.bind_source(source, [y.shape[1]]).fit(
        Sample(x, y, weights=weights), range(len(y))
    )


def test_each_seed_matches_curve_fit_and_a_failure_is_counted():
    rng = np.random.default_rng(0)
    x, weights = rng.uniform(1, 5, (3, 1, 12)), rng.uniform(1, 4, (3, 12))
    y = 2 * x[:, 0] ** 1.5 + rng.normal(0, 0.3, (3, 12))
    x[1, 0, 0] = -1
    fitted = fit_family(fs.models.Curve("power"), x, y, weights)
    (predictions,) = fitted.predict(x)
    assert np.isnan(predictions[1]).all()
    assert fitted.log["failed"][0] == 1
    for seed in (0, 2):
        (a, b), _ = curve_fit(
            lambda x, a, b: a * x**b, x[seed, 0], y[seed], sigma=weights[seed] ** -0.5
        )
        assert predictions[seed] == pytest.approx(a * x[seed, 0] ** b, rel=1e-5)


@pytest.mark.parametrize("shared", [None, ["b"]])
def test_groups_are_fitted_within_each_seed(shared):
    x = np.stack([[np.tile([1.0, 2, 3], 2), np.repeat([0.0, 1], 3)]] * 2)
    y = (1 + x[:, 1]) * x[:, 0] ** np.array([[2], [3]])
    fitted = fit_family(fs.models.Curve("a*x^b", by="x1", shared=shared), x, y)
    np.testing.assert_allclose(fitted.predict(x)[0], y, rtol=1e-6)


def test_too_few_rows_are_underdetermined_and_an_absent_group_gets_the_mean():
    x, y = np.array([[[1.0, 2, 2, 1], [0, 0, 0, 0]]]), np.array([[1.0, 2, 4, 1]])
    fitted = fit_family(fs.models.Curve("logistic4", by="x1"), x, y)
    assert fitted.underdetermined.all()
    assert fitted.predict(np.array([[[1.0, 2, 2], [0, 0, 5]]]))[0, 0] == pytest.approx([1, 3, 2])


def test_warning_names_only_the_training_sizes_at_which_it_arose():
    # Two rows cannot determine the four parameters.
    with pytest.warns(UserWarning, match="curve warned 4 times at N = 2, first with 'sinusoid'"):
        fs.sweep(fs.Sine(0.1), model=fs.models.Curve("sinusoid"), n_train=[2, 200], seeds=4)


def test_invalid_curve_is_rejected_before_any_fit():
    with pytest.raises(fs.InputError, match="unknown function"):
        fs.models.Curve(["a*sine(x)"])
    with pytest.raises(fs.InputError, match="takes one feature"):
        fs.sweep(fs.Friedman(), model=fs.models.Curve("power"), n_train=[20], seeds=2)
