import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeRegressor
from studies import compute_findings, compute_polynomial_findings

import fitsweep as fs
from fitsweep.regression.assessment.more_data import DoublingGain
from fitsweep.regression.output.description import Alternative
from fitsweep.report.messages import format_terminal_summary, summarize_study

pytestmark = pytest.mark.slow


def get_summary_lines(findings):
    return format_terminal_summary([findings])


def get_summary_text(findings):
    return " ".join(get_summary_lines(findings))


def extract_numbers(pattern, text):
    """Extract the number at each # of `pattern` from `text`."""
    match = re.search(re.escape(pattern).replace(r"\#", r"(\d[\d.e-]*\d|\d)"), text)
    assert match, text
    return [float(part) for part in match.groups()]


def test_summary_starts_with_model_and_error(sine):
    recommended = sine.recommendations.iloc[-1]
    model, error, *rest = get_summary_lines(sine)
    assert extract_numbers(
        "For # training points, the recommended model is degree # with alpha #", model
    ) == [100, recommended["degree"], recommended["alpha"]]
    expected = recommended[["test_mse_mean", "test_mse_low", "test_mse_high"]].tolist()
    assert extract_numbers("is # (95% confidence interval # to #", error) == pytest.approx(
        expected, rel=5e-3
    )
    assert sine.more_data in rest


def test_heavy_tail_warning_concerns_only_recommended_cell(sine):
    assert sine.summary["heavy_tail"].any()
    assert "few seeds" not in get_summary_text(sine)
    findings = compute_polynomial_findings(fs.Sine(), [10], [0], [25], 200)
    text, cell = get_summary_text(findings), findings.summary.iloc[0]
    assert "the only model" in text
    assert extract_numbers(
        "seeds is # (no confidence interval is available)", text
    ) == pytest.approx([cell["test_mse_mean"]], rel=5e-3)
    assert extract_numbers("median test MSE is #.", text) == pytest.approx(
        [cell["test_mse_median"]], rel=5e-3
    )


def test_grid_edge_warning_appears_only_at_edge():
    assert "edge" in get_summary_text(
        compute_polynomial_findings(fs.Sine(), range(4), [0], [100], 40)
    )
    assert "edge" not in get_summary_text(
        compute_polynomial_findings(fs.Sine(), range(9), [0], [25], 40)
    )


def test_underdetermined_fits_are_reported():
    assert "underdetermined on 100% of" in get_summary_text(
        compute_polynomial_findings(fs.Sine(), [9], [0], [5], 40)
    )


def test_double_descent_peak_is_reported():
    findings = compute_polynomial_findings(
        fs.Sine(n_test=100), [1, 3, 7, 12, 60], [0], [8], 30, basis="legendre"
    )
    assert re.search(r"peaks at \S+ at degree 7, then falls again", get_summary_text(findings))


def test_pure_noise_raises_baseline_alarm():
    findings = compute_polynomial_findings(fs.Polynomial([0], noise=1), range(3), [0], [20, 45], 40)
    assert get_summary_lines(findings)[0].startswith("At N = 45, nothing in the grid beats")
    assert "At N = 20, nothing in the grid beats" in get_summary_text(findings)


def test_multi_method_summary_has_best_method_and_paired_difference(methods):
    text = get_summary_text(methods)
    second = methods.ranking.query("n_train == 40 and rank == 2").iloc[0]
    assert re.search(r"The best method is spline at N = 10 .*40 \(significant lead\)\.", text)
    assert "spline and neighbours are oracle-tuned" in text
    assert extract_numbers("MSEs differ by # (95% confidence interval # to #)", text) == (
        pytest.approx(second[["difference", "low", "high"]].tolist(), rel=0.05)
    )
    assert re.search(r"neighbours.* failed", text)
    assert len(text.split()) < 145


def test_table_summary_describes_only_selected_model(drag, stacked):
    assert get_summary_lines(drag)[0] == drag.model_inspection.description.equation
    assert get_summary_lines(stacked)[0] == "drag is predicted by a stacked ensemble."
    assert drag.model_inspection.assessment.more_data in get_summary_lines(drag)
    assert not re.search("cell|recommend|disagree", get_summary_text(drag))


def test_outlier_alternative_is_printed_once(drag, replace_description):
    alternative = Alternative(why="Without row 7", equation="drag = 2*speed", loo_mse=1.0)
    changes = {"legend": ["speed is in knots."], "wild_rows": [7], "alternatives": [alternative]}
    alarm = "Row 7 is an outlier."
    lines = get_summary_lines(replace_description(drag, alarms=[alarm], **changes))
    full_fit = drag.model_inspection.description.equation
    assert lines[:3] == [alarm, full_fit, "speed is in knots."]
    assert "".join(lines).count("drag = 2*speed") == 1


def test_warnings_are_truncated_in_order(drag, replace_description):
    cautions = [f"Caution {number} {'goes on ' * 10}." for number in range(9)]
    equation = " + ".join(["1*x"] * 100)
    changes = {"alarms": ["Row 7 is an outlier."], "cautions": cautions, "equation": equation}
    alarm, model, *rest, last = get_summary_lines(
        replace_description(drag, alternatives=[], notes=[], **changes)
    )
    assert (alarm, model) == ("Row 7 is an outlier.", "drag is predicted by a parabola.")
    shown = [line for line in rest if line in cautions]
    assert shown and shown == cautions[: len(shown)]
    assert last == f"The report has {9 - len(shown)} more notes."
    assert len(" ".join([alarm, model, *rest, last]).split()) < 145


@given(
    degrees=st.sets(st.integers(0, 8), min_size=1, max_size=3),
    alphas=st.sets(st.sampled_from([0, 1e-6, 10]), min_size=1),
    n_train=st.sets(st.integers(1, 30), min_size=1, max_size=3),
    seeds=st.sampled_from([1, 2, 7, 25]),
)
def test_summary_is_short_and_well_formed(degrees, alphas, n_train, seeds):
    grid = map(sorted, (degrees, alphas, n_train))
    text = get_summary_text(compute_polynomial_findings(fs.Sine(n_test=20), *grid, seeds))
    assert not re.search(r"\b(nan|None|inf)\b|available to|to not available|  ", text)
    assert text.endswith(".")
    assert len(text.split()) < 145


def test_few_groups_raise_precision_warning(parabola, drag):
    grouped = fs.Table(parabola.x, parabola.y, groups=np.arange(160) // 20)
    assert "only 8 groups" in get_summary_text(
        compute_polynomial_findings(grouped, [2], [0], [80], 5)
    )
    assert "imprecise" not in get_summary_text(drag)


@pytest.mark.parametrize(
    ("low", "high", "gain"), [(-0.01, 0.024, "3% at most"), (0.178, 0.661, "17% to 67%")]
)
def test_overview_gain_matches_section_text(drag, low, high, gain):
    nested_cv = replace(drag.model_inspection.assessment, gain_low=low, gain_high=high)
    findings = replace(drag, model_inspection=replace(drag.model_inspection, assessment=nested_cv))
    assert summarize_study([findings]).overview_row[-1] == gain
    assert gain in DoublingGain(nested_cv.gain, low, high).format_sentence()


def test_overview_shows_small_gain_as_under_one_percent(sine):
    recommendations = sine.recommendations.assign(doubling_gain=0.003)
    assert (
        summarize_study([replace(sine, recommendations=recommendations)]).overview_row[-1]
        == "under 1%"
    )


def test_single_estimator_is_named():
    tree = fs.models.Sklearn(DecisionTreeRegressor(), max_depth=[1, 4])
    findings = compute_findings(fs.Sine(n_test=50), tree, [40], 5)
    assert "the recommended model is DecisionTreeRegressor (max_depth 4)." in get_summary_text(
        findings
    )


def test_recommendation_at_plotted_size_is_named():
    findings = compute_polynomial_findings(fs.Sine(n_test=100), [1, 3, 7], [0], [5, 20, 400], 40)
    assert findings.recommendations["degree"].tolist()[1:] == [3, 7]
    assert "For 20 points, the recommendation is degree 3" in get_summary_text(findings)


def test_one_seed_gives_no_significance_claim():
    model = {"line": fs.models.Polynomial([1], [0]), "cubic": fs.models.Polynomial([3], [0])}
    text = get_summary_text(compute_findings(fs.Sine(n_test=50), model, [30], 1))
    assert "cubic is ahead of line, but one seed allows no significance test." in text


def test_equation_legend_is_printed_only_with_equation(drag, replace_description):
    legend = ["speed is in days since 1970-01-01."]
    assert legend[0] in get_summary_lines(replace_description(drag, legend=legend))
    level = replace_description(drag, legend=legend, carried_along="speed", degree=0)
    assert legend[0] not in get_summary_lines(level)


def test_overview_error_appears_in_section_text(drag, sine):
    for findings, metric in ((drag, "cross-validated RMSE"), (sine, "test MSE")):
        summary = summarize_study([findings])
        name, _, value = summary.overview_row[1].rpartition(" ")
        assert name == metric
        assert value in re.findall(r"\d[\d.]*\d", summary.paragraphs[0])


def test_estimated_noise_variance_is_labelled(sine):
    assert "the noise variance is 0.01." in get_summary_text(sine)
    source = fs.Simulation(lambda rng, n: (x := rng.random(n), x + rng.normal(size=n)), lambda x: x)
    findings = compute_polynomial_findings(source, [1], [0], [50], 2)
    expected = findings.summary.eval("test_mse_mean - excess_mse_mean").tolist()
    assert extract_numbers(
        "the estimated noise variance is #.", get_summary_text(findings)
    ) == pytest.approx(expected, rel=5e-3)


def test_tuned_method_has_its_selection_and_grid_edge_warning():
    family = fs.models.Tuned(fs.models.Polynomial(range(4)))
    text = get_summary_text(compute_findings(fs.Sine(), family, [100], 20))
    assert "tuned by 5-fold cross-validation." in text
    assert "Tuning most often selects degree 3 with alpha 0, on 100% of the seeds." in text
    assert "At N = 100, most trials select a setting on the grid's edge" in text
