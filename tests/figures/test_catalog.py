"""The charts of a study, and the agreement of their data and titles with its results."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.cbook import boxplot_stats
from scipy.stats import ttest_rel
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import minmax_scale
from sklearn.tree import DecisionTreeRegressor
from studies import compute_findings, compute_polynomial_findings

import fitsweep as fs
from fitsweep.figures import style as colors
from fitsweep.figures.catalog import create_grid_charts, create_model_charts
from fitsweep.figures.layout import layout_chart
from fitsweep.figures.model_curve import create_model_chart
from fitsweep.figures.model_inspection import create_effects_chart, create_influence_chart
from fitsweep.figures.options import Style
from fitsweep.figures.style import use_style
from fitsweep.sources.diabetes import load_glucose_table

pytestmark = pytest.mark.slow
GRID = {"degrees": [0, 3, 5, 9], "alphas": [0, 1e-4, 1], "n_train": [12, 25], "seeds": 200}


@pytest.fixture(scope="module")
def sine():
    return compute_polynomial_findings(fs.Sine(n_test=200), **GRID, audit=True)


@pytest.fixture(scope="module")
def trials():
    return fs.sweep(fs.Sine(n_test=200), **GRID).trials()


@pytest.fixture(scope="module")
def glucose():
    return compute_polynomial_findings(load_glucose_table(), [1, 2], [0.1], [100], 30)


def create_charts(findings, kind=""):
    return dict(create_model_charts(findings)) | dict(create_grid_charts(findings, kind))


def list_chart_names(findings, kind=""):
    return " ".join(create_charts(findings, kind))


def draw_chart(findings, name, kind=""):
    with use_style(style := Style(dpi=50)):
        return layout_chart(create_charts(findings, kind)[name], style, 2).figure


def get_title(figure):
    return " ".join(figure.get_suptitle().split())


def get_line_data(ax, label):
    (artist,) = (line for line in ax.lines if line.get_label() == label)
    return artist.get_xydata()


def test_only_applicable_charts_are_created(sine, glucose):
    assert list_chart_names(sine) == (
        "data curves_by_degree curves_by_alpha curves_by_n_train errors heatmap learning_curve "
        "bias_variance coefficients coefficient_norm audit_cost audit_picks"
    )
    assert list_chart_names(glucose, "glucose").startswith(
        "model families learning_curve residuals influence"
    )
    x = np.random.default_rng(0).normal(size=(30, 3))
    several = list_chart_names(
        compute_polynomial_findings(fs.Table(x[:, :2], x.sum(axis=1)), [1], [0], [10], 1)
    )
    assert several.startswith("predicted importance effects families")
    assert several.endswith("residuals influence")


def test_glucose_scalings_match_sklearn(glucose):
    raw, loaded = (load_diabetes(scaled=scaled).data[:, 9] for scaled in (False, True))
    figure = draw_chart(glucose, "data", "glucose")
    for ax, expected in zip(figure.axes, (raw, minmax_scale(raw), loaded), strict=True):
        np.testing.assert_allclose(ax.lines[0].get_xdata(), expected, atol=1e-12)
    assert f"{(loaded < 0).sum()} of 442 patients" in get_title(figure)


def test_boxes_match_boxplot_stats_and_title_names_recommended_cell(sine, trials):
    figure, recommended = draw_chart(sine, "errors"), sine.recommendations.iloc[1]
    errors = trials.query("n_train == 25 and alpha == @recommended.alpha").groupby("degree")[
        "test_mse"
    ]
    boxes = next(c for c in figure.axes[0].collections if c.get_label() == "test").get_paths()
    for box, (_, values) in zip(boxes, errors, strict=True):
        (expected,) = boxplot_stats(values.to_numpy())
        np.testing.assert_allclose(np.unique(box.vertices[:, 1]), [expected["q1"], expected["q3"]])
    assert get_title(figure).startswith(
        f"With N = 25, the mean test MSE is {errors.mean()[recommended.degree]:.3g} at degree "
        f"{recommended.degree}, alpha {recommended.alpha:g} (recommended)"
    )


def test_heatmap_marks_recommended_cell_and_grid_minimum():
    grid = [3, 5, 7, 9], [0, 1e-6], [2000]
    findings = compute_polynomial_findings(fs.Sine(n_test=50), *grid, 30)
    (ax,), recommended = draw_chart(findings, "heatmap").axes, findings.recommendations.iloc[0]
    lowest = findings.summary.loc[findings.summary["test_mse_mean"].idxmin()]
    for label, row in (("recommended", recommended), ("grid minimum", lowest)):
        assert get_line_data(ax, label).tolist() == [
            [grid[0].index(row.degree), grid[1].index(row.alpha)]
        ]


def test_table_heatmap_marks_selected_model_only():
    findings = compute_polynomial_findings(load_glucose_table(), [0, 1, 2], [0.1, 1], [300], 30)
    (ax,), model = draw_chart(findings, "heatmap").axes, findings.model_inspection.description
    assert get_line_data(ax, "selected model").tolist() == [
        [model.degree, [0.1, 1].index(model.alpha)]
    ]
    assert not any("recommended" in chart.title for chart in create_charts(findings).values())


def test_method_charts_match_ranking_and_paired_t_interval():
    tree = fs.models.Sklearn(DecisionTreeRegressor(), max_depth=[2, 4])
    model = {"tree": tree, "kernel": fs.models.Kernel([1], [0.01, 0.1])}
    findings = compute_findings(fs.Sine(n_test=50), model, [20, 60], 20)
    (ax,), ranking = draw_chart(findings, "methods").axes, findings.ranking
    for name, rows in ranking.groupby("model"):
        np.testing.assert_allclose(
            get_line_data(ax, f"{name} (oracle-tuned)"), rows[["n_train", "test_mse_mean"]]
        )
    assert get_title(ax.figure) == "The best method is kernel at N = 20 and 60 (significant lead)"

    trials = fs.sweep(fs.Sine(n_test=50), model=model, n_train=[60], seeds=20).trials()
    ranked = ranking.query("n_train == 60")
    best_errors = trials[trials["alpha"] == ranked["alpha"].iloc[0]]["test_mse"].to_numpy()
    other_errors = trials[trials["max_depth"] == ranked["max_depth"].iloc[1]]["test_mse"].to_numpy()
    bounds = (
        1
        + np.array(ttest_rel(other_errors, best_errors).confidence_interval()) / best_errors.mean()
    )
    bar = draw_chart(findings, "ranking").axes[1].collections[1].get_segments()[1]
    np.testing.assert_allclose(bar[:, 0], bounds)


@pytest.fixture(scope="module")
def unpenalized():
    return compute_polynomial_findings(fs.Sine(), [0, 3, 5, 10], [0], [25], 1000)


def test_curves_extrapolate_and_report_clipping(unpenalized):
    axes = draw_chart(unpenalized, "curves_by_degree").axes
    points = get_line_data(axes[1], "training points")
    curve = get_line_data(axes[1], "fitted curve")
    expected = np.polynomial.Polynomial.fit(*points.T, 3)(curve[:, 0])
    np.testing.assert_allclose(curve[:, 1], expected, atol=1e-5)
    assert axes[1].get_xlim() == pytest.approx((-0.1, 1.1))

    (note,) = axes[3].texts
    top = float(re.search(r"▲\sto\s([\d.]+)", note.get_text())[1])
    assert top == pytest.approx(unpenalized.curves.bands[0, 3].max(), rel=0.05)


def test_bias_variance_text_reports_crossover_and_discrepancy(unpenalized):
    chart, parts = create_charts(unpenalized)["bias_variance"], unpenalized.bias_variance
    assert f"from degree {parts.query('variance > bias2')['degree'].min()} on" in chart.title
    total = parts[["bias2", "variance", "noise"]].sum(axis=1).iloc[-1]
    mean = unpenalized.summary["test_mse_mean"].iloc[-1]
    assert f"at degree 10 they give {total:.0f} and {mean:.0f}" in chart.caption


def test_table_reports_bias_and_noise_as_one_sum(glucose):
    figure = draw_chart(glucose, "bias_variance")
    share = (glucose.bias_variance["variance"] / glucose.summary["test_mse_mean"]).max()
    assert f"up to {100 * share:.2g}%" in get_title(figure)
    assert "cannot be separated" in create_charts(glucose)["bias_variance"].caption


def test_double_descent_is_reported_only_when_present(sine):
    findings = compute_polynomial_findings(
        fs.Sine(n_test=100), [1, 3, 7, 12, 60], [0], [8], 30, basis="legendre"
    )
    assert re.search(
        "peaks at .* at degree 7, then", get_title(draw_chart(findings, "double_descent"))
    )
    assert "double_descent" not in list_chart_names(sine)


def test_date_axis_has_date_ticks_and_outlier_is_labelled():
    days = np.arange("2019-06", "2023-06", dtype="M8[M]").astype("M8[D]").astype(float)
    y = days / 100 + np.random.default_rng(0).normal(size=48) + 30 * (np.arange(48) == 40)
    source = fs.Table(pd.DataFrame({"day": days.astype("M8[D]")}), y)
    findings = compute_polynomial_findings(source, [1], [0], [20], 5)
    for name in ("model", "residuals"):
        ax = draw_chart(findings, name).axes[-1]
        ticks = {text.get_text(): text.get_position()[0] for text in ax.get_xticklabels()}
        assert ticks["2022"] == np.datetime64("2022-01-01").astype(float)
    assert ax.get_ylim()[1] < 10, "the outlier does not set the axis limits"
    assert get_line_data(ax, "outlier: row 40")[0, 1] == ax.get_ylim()[1]
    assert get_title(draw_chart(findings, "influence")).startswith("Row 40 ")


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ([38, 20, 13, 15], "falls from 38 to 13, then rises to 15"),
        ([10, 20, 30, 29.9999], "rises from 10 to 30"),
        ([10, 30, 20, 40], "varies between 10 and 40"),
        ([7, 7, 7, 7], "stays at 7"),
    ],
)
def test_model_title_describes_curve_shape(glucose, curve, expected):
    band = glucose.model_inspection.band[:4].assign(prediction=np.array(curve, float))
    assert create_model_chart(glucose.metadata, glucose.model_inspection, band).title.endswith(
        expected
    )


def test_residuals_are_plotted_against_predictions_and_feature(glucose):
    axes, rows = draw_chart(glucose, "residuals").axes, glucose.model_inspection.rows
    for ax, column in zip(axes, ("predicted", "x"), strict=True):
        np.testing.assert_array_equal(ax.lines[0].get_xydata(), rows[[column, "residual"]])


def test_variance_chart_is_omitted_for_single_test_row():
    x = np.arange(7.0)
    findings = compute_polynomial_findings(
        fs.Table(x, x + np.cos(5 * x), test_fraction=0.2), [1, 2], [0], [6], 30
    )
    assert findings.bias_variance["variance"].max() < 1e-20
    assert "bias_variance" not in list_chart_names(findings)


def test_recommended_tick_label_survives_thinning():
    findings = compute_polynomial_findings(fs.Sine(n_test=50), range(24), [1e-6], [30], 20)
    (ax,), degree = draw_chart(findings, "errors").axes, findings.recommendations["degree"].iloc[0]
    labels = [text.get_text() for text in ax.get_xticklabels()]
    assert "0" not in labels and str(degree) in labels


def test_long_penalty_labels_are_all_shown():
    findings = compute_polynomial_findings(
        fs.Sine(n_test=50), [5], [0, *np.logspace(-8, 1, 10)], [30], 5
    )
    labels = [text.get_text() for text in draw_chart(findings, "errors").axes[0].get_xticklabels()]
    assert list(map(float, labels)) == pytest.approx([0, *np.logspace(-8, 1, 10)])


def test_fixed_coordinates_title_only_multi_panel_charts(sine, unpenalized):
    assert [ax.get_title() for ax in draw_chart(unpenalized, "errors").axes] == [""]
    assert all(ax.get_title().startswith("N = 25, ") for ax in draw_chart(sine, "errors").axes)


def test_coefficient_title_reports_first_and_last_value(unpenalized):
    sizes = np.nanmax(np.abs(unpenalized.coefficients["polynomial"].first_seed[0]), axis=1)
    expected = f"rises from {sizes[0]:.3g} at degree 0 to {sizes[-1]:.0f} at degree 10"
    assert create_charts(unpenalized)["coefficients"].title.endswith(expected)


def test_all_effects_are_plotted_with_integer_ticks():
    rng = np.random.default_rng(0)
    x = rng.integers(1, 3, (80, 8))
    findings = compute_polynomial_findings(
        fs.Table(x, x.sum(axis=1) + rng.normal(0, 0.1, 80)), [1], [0], [40], 2
    )
    axes = draw_chart(findings, "effects").axes
    assert [ax.get_xticks().tolist() for ax in axes] == [[1, 2]] * 8


@pytest.mark.parametrize(("distance", "relation"), [(0.04, "below"), (2, "above")])
def test_influence_title_compares_with_threshold(distance, relation):
    rows = pd.DataFrame({"row": [7, 9], "cooks_distance": [distance, 0.01], "residual": [1, 2]})
    chart = create_influence_chart(rows)
    assert chart.title.startswith(f"Row 7 has the largest Cook's distance, {relation} the")
    with use_style(style := Style(dpi=50)):
        assert layout_chart(chart, style, 2).figure.axes[0].get_xlim()[1] > max(distance, 0.5)


def test_series_colors_differ_from_reserved_colors():
    reserved = {value for name, value in vars(colors).items() if name.endswith("_COLOR")}
    assert reserved and reserved.isdisjoint(colors.SERIES_COLORS)


def test_curve_distorted_by_outlier_stays_in_range():
    x = np.linspace(0, 10, 100)
    y = 2 * x + np.random.default_rng(0).normal(size=100) + 5000 * (np.arange(100) == 7)
    (ax,) = draw_chart(compute_polynomial_findings(fs.Table(x, y), [1], [0], [50], 2), "model").axes
    assert 100 < get_line_data(ax, "prediction")[:, 1].max() < ax.get_ylim()[1] < 1000


def test_constant_predictions_get_no_residual_panel():
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    (ax,) = draw_chart(
        compute_polynomial_findings(fs.Table(x, y), [0], [0], [20], 2), "residuals"
    ).axes
    np.testing.assert_allclose(np.sort(ax.lines[0].get_xdata()), np.sort(x))


@pytest.mark.parametrize(
    ("values", "effect", "expected"),
    [
        ([1.0, 2, 3], [-1, 0, 2], "rises by 3 as dose increases"),
        ([1.0, 2, 3], [2, -1, -0.9], "falls by 3 as dose increases"),
        ([1.0, 2, 3], [-1, 2, -1], "rises, then falls, over a range of 3, as dose increases"),
        ([1.0, 2, 3], [1, -2, 0], "falls, then rises, over a range of 3, as dose increases"),
        (["a", "b", "c"], [0, -1, 2], "is 3 higher for dose c than for b"),
    ],
)
def test_effects_title_states_direction(sine, values, effect, expected):
    effects = {"dose": pd.DataFrame({"value": values, "effect": np.array(effect, float)})}
    assert create_effects_chart(sine.metadata, effects).title == f"The predicted y {expected}"
