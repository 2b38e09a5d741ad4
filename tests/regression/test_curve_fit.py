"""`CurveFit`, and the named curves in the default model."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from curve_problems import simulate_named_curve
from scipy import stats
from scipy.optimize import curve_fit
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import fitsweep as fs
from fitsweep.curves.expression import evaluate_expression, parse_expression
from fitsweep.curves.named import NAMED_CURVES

DOSES = np.repeat([0, *np.geomspace(0.01, 100, 7)], 3)


def simulate_plate(ec50s, noise_sds=3):
    """Simulate a falling curve for each label of `ec50s`."""
    X = pd.DataFrame(
        {"drug": np.repeat(list(ec50s), len(DOSES)), "dose": np.tile(DOSES, len(ec50s))}
    )
    sds = np.repeat(np.broadcast_to(noise_sds, len(ec50s)), len(DOSES))
    return X, 100 / (1 + X.dose / X.drug.map(ec50s)).to_numpy() + np.random.default_rng(0).normal(
        0, sds
    )


def run_python(source, *arguments):
    namespace = {}
    exec(source, namespace)
    return namespace["predict"](*arguments)


def test_expression_of_two_columns_matches_curve_fit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"note": "text", "t": np.arange(30.0), "temp": rng.uniform(0, 2, 30)})
    sd = rng.uniform(0.1, 0.3, 30)

    def compute_curve(X, a, k, c):
        return a * np.exp(-k * X["t"].to_numpy()) + c * X["temp"].to_numpy()

    y = compute_curve(X, 5, 0.2, 1) + rng.normal(0, sd)
    fit = fs.CurveFit("a*exp(-k*t) + c*temp").fit(X, y, sample_weight=sd**-2)
    estimates, covariance = curve_fit(lambda _, *p: compute_curve(X, *p), None, y, [5, 0.2, 1], sd)
    assert list(fit.parameters_) == ["parameter", "estimate", "standard_error"]
    assert fit.parameters_.estimate.tolist() == pytest.approx(estimates, rel=1e-5)
    assert fit.parameters_.standard_error.tolist() == pytest.approx(
        np.diag(covariance) ** 0.5, rel=1e-4
    )

    new = pd.DataFrame({"temp": [1.0], "t": [4.0]})
    a, k, _ = estimates
    gradient = np.array([np.exp(-4 * k), -4 * a * np.exp(-4 * k), 1])
    margin = stats.t.ppf(0.95, 27) * np.sqrt(gradient @ covariance @ gradient)
    band = fit.predict_interval(new, 0.9, "mean").iloc[0]
    expected = compute_curve(new, *estimates) + np.array([-margin, margin])
    assert [band.lower, band.upper] == pytest.approx(expected, rel=1e-5)


def test_groups_predict_and_invert_as_separate_fits(tmp_path):
    X, y = simulate_plate({10: 0.3, 2: 2}, [1, 6])
    fit = fs.CurveFit("logistic4", by="drug").fit(X, y)
    fit.save(tmp_path / "model.json")
    assert fit.parameters_.group.tolist() == [2] * 4 + [10] * 4
    for model in (fit, fs.load_model(tmp_path / "model.json")):
        bands = model.predict_interval(X)
        inverse = model.predict_inverse(pd.DataFrame({"y": 50, "drug": [10, 2]}, [10, 2]))
        for drug, rows in X.groupby("drug"):
            alone = fs.CurveFit("logistic4").fit(rows[["dose"]], y[rows.index])
            pd.testing.assert_frame_equal(bands.loc[rows.index], alone.predict_interval(rows))
            assert inverse.loc[drug].tolist() == pytest.approx(
                alone.predict_inverse([50]).iloc[0].tolist()
            )
    exported = run_python(fit.description.python, X.dose, X.drug)
    assert exported == pytest.approx(fit.predict(X))
    with pytest.warns(fs.DataWarning, match="no prediction"):
        assert np.isnan(fit.predict({"drug": [3], "dose": [1]})).all()


def test_bad_group_is_reported_and_saved(tmp_path):
    X, y = simulate_plate({"A": 1, "B": 2, "C": 3})
    X.loc[X.drug == "B", "dose"] = 1
    with pytest.warns(fs.FitFailedWarning, match="No curve was fitted for 'B'. 4 parameters"):
        fit = fs.CurveFit("logistic4", by="drug").fit(X, y)
    assert fit.converged_.to_dict() == {"A": True, "B": False, "C": True}
    table = fit.compute_confidence_intervals()
    assert (table.lower.isna() == (table.group == "B")).all()
    fit.save(tmp_path / "model.json")
    model = fs.load_model(tmp_path / "model.json")
    assert (np.isnan(model.predict(X)) == (X.drug == "B")).all()
    assert (model.description.rows_used, model.description.residual_dof) == (48, 40)


def test_undetermined_plateau_is_reported():
    x = np.linspace(1, 10, 12)
    with pytest.warns(fs.FitFailedWarning) as caught:
        fit = fs.CurveFit("michaelis_menten").fit(x, x + 0.1 * x**2)
    assert ["did not converge" in str(w.message) for w in caught] == [True, False]
    assert "vmax and km are not determined" in str(caught[1].message)
    assert not fit.converged_
    assert not np.isfinite(fit.parameters_.standard_error).any()
    assert fit.compute_confidence_intervals().upper.tolist() == [np.inf, np.inf]
    assert [(p.upper, p.determined) for p in fit.description.parameters] == [(None, False)] * 2


@pytest.mark.filterwarnings("ignore::fitsweep.FitFailedWarning")
@pytest.mark.parametrize("name", NAMED_CURVES)
def test_equation_and_function_reproduce_the_fit(name):
    problem = simulate_named_curve(name, np.random.default_rng(3))
    fit = fs.CurveFit(name).fit(problem.x, problem.y)
    x, predictions = problem.x[:, 0], fit.predict(problem.x)
    assert run_python(fit.description.python, x) == pytest.approx(predictions, rel=1e-10)
    retyped = parse_expression(fit.description.equation.removeprefix("y = "))
    assert np.abs(evaluate_expression(retyped, {"x": x}) - predictions).max() < 2e-4 * np.ptp(
        predictions
    )


def test_exported_formulas_keep_the_precedence():
    x = np.linspace(0.1, 2, 9)
    fit = fs.CurveFit("-x^2*a - (b - x)^(2^1) + erf(x)/-log(2)").fit(x, x)
    a, b = map(repr, fit.parameters_.estimate.tolist())
    formula = re.sub(r"\((-[\d.]+)\)", r"\1", fit.description.spreadsheet)
    assert formula == f"=-(A2^2)*{a} - ({b} - A2)^(2^1) + ERF(A2)/(-LN(2))"
    assert run_python(fit.description.python, x) == pytest.approx(fit.predict(x))


def test_linearized_leave_one_out_is_close_to_refits():
    X, y = simulate_plate({"A": 1})
    fit = fs.CurveFit("logistic4")
    scores = cross_val_score(fit, X[["dose"]], y, cv=len(y), scoring="neg_mean_squared_error")
    assert fit.fit(X[["dose"]], y).description.loo_mse == pytest.approx(-scores.mean(), rel=0.03)


def test_input_types_give_one_result():
    X, y = simulate_plate({"A": 1, "B": 2})
    estimator = fs.CurveFit("logistic4", by="drug", shared=["hill"])
    expected = clone(estimator).fit(X, y).parameters_
    for other in (X.to_dict("list"), pl.from_pandas(X), X.astype({"drug": "category"})):
        table = clone(estimator).fit(other, y).parameters_
        assert table.values.tolist() == expected.values.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "drugs"}, "Did you mean 'drug'"),
        ({"shared": ["top"]}, "ties parameters across groups"),
        ({"by": "drug", "shared": ["tops"]}, "Did you mean 'top'"),
        ({"by": "drug", "shared": ["top"], "fixed": {"top": 1}}, "also fixed"),
        ({}, "'drug' is text"),
        ({"curve": "a*dose + b*drug"}, "'drug' is text"),
        ({"curve": "a*dose + b*y"}, "'y', which is the target"),
        ({"curve": "a*doze^b"}, "Did you mean 'dose'"),
    ],
)
def test_invalid_specification_is_rejected(options, message):
    X, y = simulate_plate({"A": 1, "B": 2})
    with pytest.raises(fs.InputError, match=message):
        fs.CurveFit(**{"curve": "logistic4"} | options).fit(X, y)


@pytest.mark.parametrize(
    ("stored", "edited"),
    [('"logistic4"', '"open(x)"'), ('"logistic4"', '"a*x + 9^9^9^9"'), ('"logistic4"', '"power"')],
)
def test_edited_model_file_is_refused(stored, edited, tmp_path):
    X, y = simulate_plate({"A": 1})
    fs.CurveFit("logistic4").fit(X.dose, y).save(path := tmp_path / "model.json")
    path.write_text(json.dumps(json.loads(path.read_text())).replace(stored, edited))
    with pytest.raises(fs.InputError, match=r"model\.json"):
        fs.load_model(path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expected", "x", "compute_truth"),
    [
        ("logistic4", DOSES, lambda x: 10 + 90 / (1 + x**1.3)),
        ("michaelis_menten", np.repeat(2.0 ** np.arange(-2, 6), 3), lambda x: 10 * x / (2 + x)),
        ("exponential", np.linspace(0, 10, 30), lambda x: 2 + 10 * np.exp(-0.5 * x)),
        ("a straight line", np.linspace(0, 10, 30), lambda x: 1 + x),
        ("a parabola", np.linspace(0, 10, 30), lambda x: (x - 3) ** 2),
    ],
)
def test_default_model_selects_the_true_form(expected, x, compute_truth):
    truth, labels = compute_truth(x), []
    for seed in range(10):
        y = truth + np.random.default_rng(seed).normal(0, 0.04 * np.ptp(truth), len(x))
        fit = fs.BestFit().fit(x[:, None], y)
        labels.append(fit.description.curve or fit.description.label)
        assert bool(fit.description.parameters) == bool(fit.description.curve)
        assert np.isfinite(fit.predict([[-5.0], [0.0], [1e3]])).all()
    assert labels.count(expected) >= 8, labels
