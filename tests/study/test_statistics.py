"""Bias and variance, recommendations, paired differences and the audit."""

from functools import partial

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.tree import DecisionTreeRegressor

import fitsweep as fs
from fitsweep.sources.diabetes import load_glucose


@pytest.fixture(scope="module")
def sine():
    return fs.sweep(fs.Sine(), range(11), [0, 1e-4, 0.1], [25, 50, 100])


def get_cell(table, n_train, degree, alpha):
    return table.set_index(["n_train", "degree", "alpha"]).loc[n_train, degree, alpha]


def test_degree_0_matches_closed_form_bias_and_variance(sine):
    components = get_cell(sine.bias_variance(), 25, 0, 0)
    assert components["bias2"] == pytest.approx(0.5, rel=1e-3)
    assert components["variance"] == pytest.approx((0.5 + 0.01) / 25, rel=0.1)
    assert components["noise"] == pytest.approx(0.01)


def test_components_sum_to_the_test_mse(sine):
    components, summary = sine.bias_variance(), sine.summary()
    total = components[["bias2", "variance", "noise"]].sum(axis=1)
    is_light_tailed = ~summary["heavy_tail"]
    np.testing.assert_allclose(
        total[is_light_tailed], summary["test_mse_mean"][is_light_tailed], rtol=0.03
    )


def test_unstable_fit_has_high_variance_and_low_bias(sine):
    components = get_cell(sine.bias_variance(), 25, 10, 0)
    assert 1e-9 < components["bias2"] < 1e-8
    assert components["variance"] > 100


def test_line_on_a_step_has_closed_form_bias():
    components = fs.sweep(fs.Step(), 1, 0, 2000, 200).bias_variance()
    assert components["bias2"].item() == pytest.approx(1 / 16, rel=1e-3)


def test_table_gives_variance_and_bias_plus_noise():
    x, y = load_glucose()
    components = fs.sweep(fs.Table(x, y), [0], 0, 20).bias_variance().iloc[0]
    assert np.isnan(components[["bias2", "noise"]]).all()
    assert components["variance"] == pytest.approx(y.var() / 20 * (1 - 20 / 442), rel=0.1)
    assert components["bias2_plus_noise"] == pytest.approx(y.var(), rel=0.02)


@pytest.mark.parametrize("tolerance", [0, 0.01, 0.5])
def test_recommendation_matches_its_definition(sine, tolerance):
    actual = sine.recommend(tolerance).set_index("n_train")
    for n_train, cells in sine.summary().groupby("n_train"):
        within_tolerance = cells[
            cells["test_mse_mean"] <= cells["test_mse_mean"].min() * (1 + tolerance)
        ]
        best = within_tolerance[
            within_tolerance["degree"] == within_tolerance["degree"].min()
        ].nsmallest(1, "test_mse_mean")
        assert (
            actual.loc[n_train, ["degree", "alpha"]].tolist()
            == best[["degree", "alpha"]].values[0].tolist()
        )


def test_grid_edges_are_reported():
    narrow = fs.sweep(fs.Sine(), [0, 1, 3], [0.1, 1], 100, 50).recommend().iloc[0]
    assert narrow["on_edge"]
    assert "highest degree and lowest alpha" in narrow["note"]
    assert not fs.sweep(fs.Sine(), range(9), 0, 25, 200).recommend()["on_edge"].item()


def test_noise_and_constant_targets_select_the_lowest_degree():
    x = np.arange(40)
    for source in (fs.Polynomial([1]), fs.Table(x, x * 0 + 0.1)):
        for degrees in ([0, 1, 2], [1, 2]):
            actual = fs.sweep(source, degrees, [0, 1], 20, 200).recommend().iloc[0]
            assert (actual["degree"], actual["beats_mean"]) == (degrees[0], False)
            assert "beats predicting the mean" in actual["note"]


def test_rounding_does_not_break_ties_between_exact_fits():
    actual = fs.sweep(fs.Polynomial([1, 2, 3], noise=0), range(8), 0, 30, 20).recommend()
    assert actual["degree"].item() == 2


def test_extrapolated_doubling_gain_matches_a_larger_study(sine):
    expected = sine.recommend().iloc[-1]
    doubled = fs.sweep(fs.Sine(), range(11), [0, 1e-4, 0.1], 200).recommend().iloc[0]
    gain = 1 - doubled["test_mse_mean"] / expected["test_mse_mean"]
    assert expected["doubling_gain"] == pytest.approx(gain, abs=0.015)
    assert sine.recommend()["doubling_extrapolated"].tolist() == [False, False, True]
    assert "extrapolation" in sine.more_data()


@pytest.mark.parametrize(("degree", "small_size"), [(3, 10), (3, 15), (5, 30), (5, 75)])
def test_large_errors_at_a_small_size_do_not_inflate_the_doubling_gain(degree, small_size):
    x, y = load_diabetes(return_X_y=True)
    sweep = partial(fs.sweep, fs.Table(x[:, 9], y), [degree], [0])
    before, after = sweep([150, 300]).recommend()["test_mse_mean"]
    gain = sweep([small_size, 150]).recommend()["doubling_gain"].iloc[-1]
    assert gain == pytest.approx(1 - after / before, abs=0.015)


def test_difference_is_paired_by_seed(sine):
    errors = sine.trials().set_index(["n_train", "degree", "alpha"]).sort_index()["test_mse"]
    first, second = errors[25, 10, 0].to_numpy(), errors[25, 3, 0].to_numpy()
    actual = sine.difference((25, 10, 0), (25, 3, 0))
    assert actual["difference"] == pytest.approx((first - second).mean())
    assert actual["difference"] / actual["se"] == pytest.approx(1.25, abs=0.01)
    assert 1 < actual["median_ratio_low"] < np.median(first / second) < actual["median_ratio_high"]
    with pytest.raises(fs.InputError, match="degree is 11, which was not swept"):
        sine.difference((25, 11, 0), (25, 3, 0))


@pytest.mark.slow
def test_corrected_interval_does_not_shrink_with_more_seeds():
    few, many = (
        fs.sweep(fs.Table(*load_glucose()), [1, 2], 1, 332, seeds).difference(
            (332, 1, 1), (332, 2, 1)
        )
        for seeds in (200, 5000)
    )
    assert many["se"] < few["se"] / 4
    assert many["corrected_se"] == pytest.approx(few["corrected_se"], rel=0.15)
    assert many["corrected_low"] < 0 < many["low"]


def test_audit_matches_the_estimators_selection():
    source, degrees, alphas = fs.Sine(), range(8), [0, 0.01]
    result = fs.sweep(source, degrees, alphas, 20, 6)
    draw, errors = source.draw(range(6), [20]), []
    train, test = source.get_training_sample(draw, 20), source.get_test_sample(draw)
    for seed in range(6):
        model = fs.PolynomialRidgeCV(degrees, alphas, scale="none").fit(
            train.x[seed].T, train.y[seed]
        )
        errors.append(np.square(model.predict(test.x[seed].T) - test.y[seed]).mean())
    actual = result.audit().set_index("rule").loc["default"]
    assert actual["test_mse_mean"] == pytest.approx(np.mean(errors))
    best = result.summary()["test_mse_mean"].min()
    assert actual["mean_vs_best"] == pytest.approx(np.mean(errors) / best)
    assert result.audit_picks().groupby("rule")["share"].sum().tolist() == pytest.approx([1] * 5)


def test_undefined_rule_has_nan_in_the_audit():
    x = np.arange(40.0)
    audit = fs.sweep(fs.Table(x, np.sin(x), x // 4), [0, 1], 0, 20, 5).audit().set_index("rule")
    assert audit["test_mse_mean"].isna().tolist() == [False] * 4 + [True]


@pytest.mark.parametrize("slope", [0, 3])
def test_exact_fit_has_no_doubling_gain(slope):
    x = np.random.default_rng(0).uniform(0, 9, 60)
    result = fs.sweep(fs.Table(x, 7.1 + slope * x), [0, 1, 2], 0, [10, 20, 45], 50)
    assert result.recommend()["doubling_gain"].tolist() == [0, 0, 0]
    assert "would hardly help" in result.more_data()


@pytest.mark.parametrize(
    ("source", "degree", "sizes"),
    [(fs.Friedman(n_features=20), 1, [10, 20]), (fs.Sine(), 9, [5, 10])],
)
def test_no_gain_is_extrapolated_from_a_rising_error(source, degree, sizes):
    result = fs.sweep(source, [degree], [0], sizes, 50)
    assert result.recommend()["doubling_gain"].isna().tolist() == [False, True]
    assert f"the test MSE rose towards N = {sizes[-1]}" in result.more_data()


def test_flat_learning_curve_has_a_gain_near_zero():
    for start in range(0, 200, 20):
        result = fs.sweep(fs.Sine(), [0], [0], [500, 1000], range(start, start + 20))
        assert 0 <= result.recommend()["doubling_gain"].iloc[-1] < 0.01


def test_training_error_bounds_the_doubling_gain_of_a_split_by_time():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(600, 3))
    table = fs.Table(x, rng.normal(np.sin(6 * x[:, 0]) + x[:, 1], 0.2), time=np.arange(600))
    realized, estimated = (
        fs.sweep(table, [3], [0], sizes, 30).recommend().set_index("n_train")["doubling_gain"][200]
        for sizes in ([200, 400], [25, 200])
    )
    assert estimated == pytest.approx(realized, abs=0.07)


@pytest.mark.parametrize(
    ("depths", "noise", "expected"), [([None, 6, 3], 1, True), ([1, 2, None], 0, False)]
)
def test_axis_with_a_text_value_keeps_its_numeric_edge(depths, noise, expected):
    family = fs.models.Sklearn(DecisionTreeRegressor(), max_depth=depths)
    result = fs.sweep(fs.Sine(noise), model=family, n_train=[100], seeds=10)
    assert result.recommend()["on_edge"].item() == expected
