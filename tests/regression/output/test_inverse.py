import io

import numpy as np
import pandas as pd
import pytest
from commands import get_cli_error, run_cli, run_fit_json
from scipy import stats

import fitsweep as fs

X = np.repeat([0.0, 2, 4, 6, 8, 10], 2)
NOISE = np.random.default_rng(0).normal(size=12)


@pytest.fixture
def fit_calibration(tmp_path):
    def fit_polynomial(y, degree, *flags, x=X, target="y"):
        pd.DataFrame({"x": x, "y": y}).to_csv(tmp_path / "t.csv", index=False)
        options = "--degree", degree, "--alpha", 0, "--out", tmp_path / "m.json"
        run_fit_json(tmp_path / "t.csv", *options, *flags, target=target)
        return fs.load_model(tmp_path / "m.json")

    return fit_polynomial


@pytest.mark.parametrize("slope", [2, -2])
@pytest.mark.parametrize(("level", "interval"), [(0.95, "new"), (0.8, "mean")])
def test_interval_of_a_line_matches_fieller(fit_calibration, slope, level, interval):
    y, true_x = 1 + slope * X + 0.5 * NOISE, np.array([0.01, 3.3, 9.99])
    b, a = np.polyfit(X, y, 1)
    margin = stats.t.ppf((1 + level) / 2, 10) ** 2 * np.square(y - a - b * X).sum() / 10
    sum_of_squares, is_new_row = np.square(X - 5).sum(), interval == "new"
    actual = fit_calibration(y, 1).predict_inverse(a + b * true_x, level, interval)
    assert actual["prediction"].tolist() == pytest.approx(true_x)
    for centered_x, row in zip(true_x - 5, actual.itertuples(), strict=True):
        quadratic = [
            b**2 - margin / sum_of_squares,
            -2 * b**2 * centered_x,
            (b * centered_x) ** 2 - margin * (is_new_row + 1 / 12),
        ]
        assert [row.lower, row.upper] == pytest.approx(5 + np.sort(np.roots(quadratic)))


def test_zero_or_multiple_solutions_give_no_prediction(fit_calibration, tmp_path):
    model = fit_calibration((X - 3) ** 2 + 0.1 * NOISE, 2)
    (tmp_path / "new.csv").write_text("id,y\na,25\nb,4\nc,-5\nd,80\ne,\n")
    result = run_cli("predict", tmp_path / "m.json", tmp_path / "new.csv", "--inverse")
    actual = pd.read_csv(io.StringIO(result.stdout))
    assert actual["solutions"].tolist() == [1, 2, 0, 0, 0]
    assert actual["extrapolated"].tolist() == [False, False, True, True, False]
    assert actual["prediction"][0] == pytest.approx(8, abs=0.05)
    assert actual[["prediction", "lower", "upper"]][1:].isna().all(axis=None)
    assert "1 of 5 rows have several solutions" in result.stderr
    from_api = model.predict_inverse(pd.read_csv(tmp_path / "new.csv"))
    pd.testing.assert_frame_equal(from_api, actual[from_api.columns])


def test_insignificant_slope_gives_an_unbounded_interval(fit_calibration):
    model = fit_calibration(NOISE, 1)
    actual = model.predict_inverse(model.predict([5.0]))
    assert actual.iloc[0, :3].tolist() == pytest.approx([5, -np.inf, np.inf])


def test_feature_and_target_transforms_are_inverted(fit_calibration):
    x = 10 ** (X / 2)
    y = 3 * x**0.5 * np.exp(0.01 * NOISE)
    model = fit_calibration(y, 1, "--features", "log10(x)", x=x, target="log(y)")
    assert model.predict({"x": [400]}) == pytest.approx([60], rel=0.02)
    (row,) = model.predict_inverse({"y": [60]}).itertuples()
    assert 370 < row.lower < 400 < row.upper < 430


def test_constant_model_gives_no_inverse_prediction(fit_calibration):
    model = fit_calibration(NOISE, 0)
    assert model.predict_inverse([9, *model.predict([1.0])])["prediction"].isna().all()


def test_inverse_requires_one_numeric_feature(tmp_path):
    pd.DataFrame({"a": X, "b": NOISE, "y": X + NOISE}).to_csv(tmp_path / "t.csv", index=False)
    run_fit_json(tmp_path / "t.csv", "--degree", 1, "--out", tmp_path / "m.json")
    assert "'a' and 'b'" in get_cli_error(
        "predict", tmp_path / "m.json", tmp_path / "t.csv", "--inverse"
    )


@pytest.mark.slow
def test_inverse_interval_has_nominal_coverage():
    rng, coverage = np.random.default_rng(0), []
    for _ in range(40):
        true_x = rng.uniform(1, 9, 25)
        estimator = fs.BestFit().fit(X[:, None], rng.normal(1 + 2 * X, 0.3))
        actual = estimator.predict_inverse(rng.normal(1 + 2 * true_x, 0.3), level=0.9)
        coverage.append((actual["lower"] <= true_x) & (true_x <= actual["upper"]))
    assert np.mean(coverage) == pytest.approx(0.9, abs=0.05)


def test_lower_bound_is_finite_at_the_lowest_standard_of_many_decades():
    copies = np.repeat(10.0 ** np.arange(7), 2)
    ct = 40 - 3.3 * np.log10(copies) + np.random.default_rng(0).normal(0, 0.8, len(copies))
    estimator = fs.BestFit().fit(copies[:, None], ct)
    (reading,) = estimator.predict([[1.01]])
    lower = estimator.predict_inverse([reading])["lower"][0]
    assert 0 < lower < 0.5
    assert estimator.predict_interval([[lower]])["lower"][0] == pytest.approx(reading)


@pytest.mark.slow
def test_estimated_weights_cover_a_high_standard():
    conc, coverage = np.repeat([1.0, 2, 5, 10, 20, 50, 100, 200], 3), []
    for seed in range(25):
        area = np.random.default_rng(seed).normal(2 * conc, 0.1 * conc)
        interval = fs.BestFit().fit(conc[:, None], area).predict_interval([[100]])
        coverage.append(np.diff(stats.norm.cdf(interval[["lower", "upper"]], 200, 10)))
    assert np.mean(coverage) > 0.9


def test_replicate_number_column_is_ignored():
    conc = np.repeat([1.0, 2, 5, 10, 20], 3)
    area = np.random.default_rng(0).normal(2 * conc, 0.01)
    with pytest.warns(fs.DataWarning, match="a replicate number"):
        estimator = fs.BestFit().fit({"conc": conc, "Replicate": [1, 2, 3] * 5}, area)
    assert estimator.predict_inverse([8])["prediction"][0] == pytest.approx(4, abs=0.02)
