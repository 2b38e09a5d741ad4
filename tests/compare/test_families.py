"""Recommendations are compared across families, and methods and cells within one."""

import json
from dataclasses import replace

import numpy as np
import pytest
from compare.runs import compare_results, replace_errors, run_model
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import fitsweep as fs
from fitsweep.compare.html_report import write_comparison_page
from fitsweep.compare.messages import format_headline, format_stale_setting
from fitsweep.compare.output import format_json, format_markdown
from fitsweep.compare.plots import create_comparison_charts
from fitsweep.compare.records import Comparison, InputChange, RevisionInfo

CUBIC = fs.models.Polynomial([1, 3], [0])
LINE = fs.models.Sklearn(LinearRegression())


class FailingRegressor(LinearRegression):
    def __init__(self, threshold=np.inf, fit_intercept=True):
        super().__init__(fit_intercept=fit_intercept)
        self.threshold = threshold

    def fit(self, X, y):
        if self.fit_intercept and np.mean(y) > self.threshold:
            raise ValueError("too high")
        return super().fit(X, y)


def compare_models(before, after, paired=True):
    return compare_results(run_model(before, [25], 20), run_model(after, [25], 20), paired)


def make_comparison(study):
    return Comparison(RevisionInfo("a", None), RevisionInfo("b", None), 0.01, [study])


def test_different_families_are_compared_without_common_cells():
    study = compare_models(CUBIC, LINE)
    assert (study.verdict, study.paired, study.cells) == ("worse", True, [])
    assert (
        "now recommends sklearn, in place of polynomial (degree 3 with alpha 0)"
        in format_headline(study)
    )
    # An independent fit of the same model.
    assert compare_models(fs.models.Polynomial([1], [0]), LINE).recommended[0].change.is_identical


def test_cells_do_not_match_across_families():
    spline, kernel = fs.models.Spline([5], [0.1]), fs.models.Kernel([1], [0.1])
    assert compare_models({"mine": spline}, {"mine": kernel}).cells == []


@pytest.mark.parametrize("knots", [[3, 4], [3, 4, 6, 8]])
def test_only_the_changed_method_is_drawn_and_at_every_size(knots):
    revisions = (
        run_model({"cubic": CUBIC, "spline": fs.models.Spline(values, [0.1])}, [10, 25], 20)
        for values in ([3, 4, 6], knots)
    )
    _, chart = create_comparison_charts(compare_results(*revisions))
    assert chart.title.startswith("The lowest mean of spline") and len(chart.panels) == 2


def test_renamed_method_is_matched_by_form():
    study = compare_models(CUBIC, {"line": LINE, "ridge": CUBIC})
    assert [pair.change.is_identical for pair in study.cells] == [True, True]
    assert [score.cell.method for score in study.cells_added] == [
        "line"
    ] and not study.cells_removed
    assert "now recommends" not in format_headline(study)


@pytest.mark.parametrize(
    ("old", "new", "description"),
    [
        ({"a": {"k": 1}}, {"a": {"k": 1}, "tree": {"k": 2}}, "adding the method tree"),
        ({"a": {"k": 1}, "tree": {"k": 2}}, {"a": {"k": 1}}, "removing the method tree"),
        (None, {"a": {"k": 1}, "b": {"k": 2}}, "adding the methods a and b"),
        ({"a": {}}, {"a": {"grid": {"depth": [2]}}}, "methods.a.grid null → {depth: [2]}"),
    ],
)
def test_added_and_removed_methods_are_described(old, new, description):
    results = run_model(CUBIC, [25], 20)
    revisions = (
        replace(results, settings=results.settings | {"model": {"methods": methods}})
        for methods in (old, new)
    )
    assert format_headline(compare_results(*revisions)).endswith(f", after {description}.")


def test_stale_reason_names_added_method():
    change = InputChange("settings", "model.methods.tree", None, {"family": "sklearn"})
    assert format_stale_setting(change) == "the results are from before adding the method tree"


def test_failures_in_both_revisions_are_not_comparable():
    results = run_model(LINE, [25], 20)
    revisions = (
        replace_errors(
            results, {c: replace(e, failed=count) for c, e in results.grid_trials.errors.items()}
        )
        for count in (2, 5)
    )
    assert compare_results(*revisions).reason == "Both fail on some seeds."


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.slow
def test_newly_failing_cell_is_worse(paired, tmp_path):
    stable, failing_model = (
        fs.models.Sklearn(FailingRegressor(threshold), fit_intercept=[False, True])
        for threshold in (9, 1.1)
    )
    study = compare_models(stable, failing_model, paired)
    assert [pair.change.verdict for pair in study.cells] == ["no detectable change", "worse"]
    assert study.regressions == [25]
    failing = json.loads(format_json(make_comparison(study)))["studies"]["study"]["cells"][1][
        "after"
    ]
    assert 0 < failing["failed"] < 20 and failing["test_mse_mean"] is None
    assert compare_models(failing_model, stable, paired).verdict == "better"
    assert compare_models(failing_model, failing_model, paired).is_unchanged
    write_comparison_page(make_comparison(study), tmp_path / "page.html")


@pytest.mark.slow
def test_methods_with_zero_to_three_axes_and_text_values(tmp_path):
    def make_methods(weights):
        return {
            "line": LINE,
            "-tree": fs.models.Sklearn(DecisionTreeRegressor(), max_depth=[2, None]),
            "near": fs.models.Sklearn(
                KNeighborsRegressor(), n_neighbors=[1, 3], weights=weights, p=[1, 2]
            ),
        }

    before = run_model(make_methods(["uniform", "distance"]), [25], 10)
    noisy = fs.Sine(noise=0.4), {"kind": "sine", "noise": 0.4}
    study = compare_results(
        before, run_model(make_methods(["distance", "uniform"]), [25], 10, *noisy)
    )
    assert (len(study.cells), study.cells_added, study.verdict) == (11, [], "worse")
    cells = json.loads(format_json(make_comparison(study)))["studies"]["study"]["cells"]
    assert (cells[2]["after"]["model"], cells[2]["after"]["max_depth"]) == ("-tree", "None")
    assert "near" in format_markdown(make_comparison(study))
    write_comparison_page(make_comparison(study), tmp_path / "page.html")
    assert "Of the values of p, the worst is shown" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.slow
def test_regression_of_a_non_recommended_method_is_named(paired):
    before, after = (
        {"polynomial": CUBIC, "tree": fs.models.Sklearn(DecisionTreeRegressor(), max_depth=[depth])}
        for depth in (5, 1)
    )
    study = compare_models(before, after, paired)
    assert study.recommended[0].change.is_identical
    assert (study.verdict, study.regressions) == ("worse", [25])
    output = json.loads(format_json(make_comparison(study)))
    assert output["regression"]
    assert all("study (method tree)" in sentence for sentence in output["summary"])
    (pair,) = output["studies"]["study"]["methods"]
    assert (pair["before"]["max_depth"], pair["after"]["max_depth"]) == (5, 1)
    assert compare_models(after, before, paired).verdict == "better"


@pytest.mark.slow
def test_false_positive_rate_over_methods_and_sizes_is_at_most_five_percent():
    methods = {f"m{degree}": fs.models.Polynomial([degree, 6], [0, 1e-3]) for degree in range(5)}
    runs = [
        run_model(methods, [15, 30, 60], list(range(start, start + 50)), fs.Sine(n_test=100))
        for start in range(0, 4000, 50)
    ]
    studies = list(map(compare_results, runs[::2], runs[1::2]))
    assert all(len(study.tested_pairs) >= 15 for study in studies)
    assert np.mean([study.verdict != "no detectable change" for study in studies]) <= 0.05
