# ruff: noqa: F811
"""The figures and the page of a nonlinear curve, of its groups, and of excluded outliers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from browser import (  # noqa: F401
    DESKTOP,
    PHONE,
    chromium,
    evaluate_each,
    has_horizontal_overflow,
    open_page,
)
from studies import compute_findings

import fitsweep as fs
from fitsweep.figures.catalog import create_model_charts
from fitsweep.figures.grid_slices import ScoredGrid
from fitsweep.figures.layout import layout_chart
from fitsweep.figures.options import Style
from fitsweep.figures.style import use_style
from fitsweep.regression.config import ModelConfig
from fitsweep.report.messages import format_terminal_summary
from fitsweep.report.tables import build_grid_tables, build_model_tables
from fitsweep.tables.loading import load_dataset
from fitsweep.tables.options import Columns

pytestmark = pytest.mark.slow
DOSES = np.repeat([0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30], 2)


def fit_plate(directory, ec50_by_drug):
    x = pd.DataFrame([(d, name) for name in ec50_by_drug for d in DOSES], columns=["dose", "drug"])
    y = 100 / (1 + x["dose"] / x["drug"].map(ec50_by_drug))
    y = y + np.random.default_rng(0).normal(0, 2, len(x))
    by = "drug" if len(ec50_by_drug) > 1 else None
    x.assign(response=y).to_csv(path := directory / "plate.csv", index=False)
    table = fs.Table.from_dataset(load_dataset(path, Columns("response", ("dose",)), by=by))
    config = ModelConfig("curve", curve="logistic4", by=by)
    return compute_findings(table, fs.models.Curve(["logistic4"], by=by), [12], 2, config=config)


@pytest.fixture(scope="module")
def one_drug(tmp_path_factory):
    return fit_plate(tmp_path_factory.mktemp("plate"), {"a": 0.5})


@pytest.fixture(scope="module")
def two_drugs(tmp_path_factory):
    return fit_plate(tmp_path_factory.mktemp("plate"), {"$a$": 0.2, "<b>": 2})


def draw_chart(findings, name="model"):
    chart = dict(create_model_charts(findings))[name]
    with use_style(style := Style(dpi=50)):
        return chart, layout_chart(chart, style, 2).figure.axes


def get_lines(ax, prefix):
    return [line.get_xydata() for line in ax.lines if line.get_label().startswith(prefix)]


def get_ec50_rows(findings):
    parameters = findings.model_inspection.description.parameters
    return [row for row in parameters if row.parameter == "ec50"]


def test_table_of_sizes_has_no_negative_or_heavy_tailed_interval(one_drug):
    bounds = {"test_mse_corrected_low": -5.0, "test_mse_corrected_high": 9.0}
    for heavy_tail, expected in ((False, [0, 9]), (True, [np.nan, np.nan])):
        rows = one_drug.recommendations.assign(heavy_tail=heavy_tail, **bounds)
        table = build_grid_tables([replace(one_drug, recommendations=rows)], "s")["recommendations"]
        np.testing.assert_array_equal(table.frame[list(bounds)], [expected])
        assert rows[list(bounds)].iloc[0].tolist() == [-5, 9]
    assert "oracle" not in table.caption and "doubling_gain" not in table.frame


def test_zero_dose_is_drawn_apart_on_a_log_axis(one_drug):
    for name in ("residuals", "model"):
        _, (*_, ax) = draw_chart(one_drug, name)
        zero_position, label = ax.get_xticks()[0], ax.get_xticklabels()[0].get_text()
        assert (ax.get_xscale(), label) == ("log", "0")
        assert ax.get_xlim()[0] < zero_position < 0.01 / 2
        x = np.sort(ax.lines[0].get_xdata())
        np.testing.assert_allclose(x, np.where(DOSES, DOSES, zero_position))
    (curve,) = get_lines(ax, "prediction")
    assert np.isnan(curve[2]).all() and curve[1, 0] < curve[3, 0] == pytest.approx(0.01)


def test_ec50_is_marked_halfway_and_stated_in_title(one_drug):
    chart, (ax,) = draw_chart(one_drug)
    values = {
        row.parameter: row.estimate for row in one_drug.model_inspection.description.parameters
    }
    ((marker,),) = get_lines(ax, "ec50")
    assert marker == pytest.approx(
        [values["ec50"], (values["top"] + values["bottom"]) / 2], rel=1e-3
    )
    assert chart.title.startswith(f"The estimated ec50 is {values['ec50']:.3g} (95% confidence")


def test_specified_curve_is_on_its_grid(one_drug):
    assert ScoredGrid.from_findings(one_drug).get_chosen_setting(0) == 0


def test_unconverged_fit_has_no_estimate_in_its_figure(one_drug, replace_description):
    parameters = [replace(row, converged=False) for row in get_ec50_rows(one_drug)]
    chart, (ax,) = draw_chart(replace_description(one_drug, converged=False, parameters=parameters))
    assert "did not converge" in chart.title and not get_lines(ax, "ec50")


def test_few_groups_are_overlaid_and_also_drawn_separately(two_drugs):
    _, (ax,) = draw_chart(two_drugs)
    markers = np.concatenate(get_lines(ax, "ec50"))
    assert markers[:, 0].tolist() == [row.estimate for row in get_ec50_rows(two_drugs)]
    _, axes = draw_chart(two_drugs, "model_by_group")
    assert [ax.get_title() for ax in axes] == [r"\$a\$", "<b>"]
    assert [len(*get_lines(ax, "data")) for ax in axes] == [len(DOSES)] * 2


def test_many_groups_get_a_panel_each_up_to_a_limit(tmp_path):
    chart, axes = draw_chart(fit_plate(tmp_path, {f"d{i:02}": 0.1 * (i + 1) for i in range(13)}))
    assert len(axes) == 12 and "The first 12 of 13 groups" in chart.caption


@pytest.mark.browser
def test_page_and_terminal_have_parameters_and_group_tests(
    two_drugs, build_section, write_report, open_page
):
    path, expected = write_report(build_section(two_drugs)), get_ec50_rows(two_drugs)[1].estimate
    for viewport in (DESKTOP, PHONE):
        page = open_page(path, viewport)
        cells = "[...e.cells].map(cell => cell.textContent.trim())"
        rows = evaluate_each(page, ".summary + .table tbody tr", cells)
        assert ["<b>", "ec50", f"{expected:.5g}"] in [row[:3] for row in rows]
        assert "F test of one curve" in page.inner_text("main")
        assert not has_horizontal_overflow(page)
    text = "\n".join(format_terminal_summary([two_drugs]))
    assert f"{expected:.5g}" in text and "F test of one curve" in text


def test_excluded_outlier_is_marked_and_candidates_are_listed():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, (50, 2))
    y = x @ [2, 3] + rng.normal(size=50) + 300 * (np.arange(50) == 7)
    config = ModelConfig()
    findings = compute_findings(
        fs.Table(x, y), fs.models.Polynomial([1], [0]), [30], 2, config=config
    )
    _, (ax,) = draw_chart(findings, "predicted")
    ((marker,),) = get_lines(ax, "excluded outlier: row 7")
    assert marker[0] == ax.get_xlim()[1] < 100
    assert f"to {y[7]:.0f}" in ax.texts[0].get_text()
    tables, model = build_model_tables(findings, "s"), findings.model_inspection.description
    scores = tables["cv_results"]
    assert scores.frame["cv_mse"].tolist() == sorted(row.cv_mse for row in model.cv_results)
    assert scores.frame["weight"].iloc[scores.highlighted_row] == 1
    assert {"lower", "upper", "t_value", "p_value"} <= set(tables["coefficients"].frame)
    assert "46 residual degrees of freedom" in tables["coefficients"].caption
