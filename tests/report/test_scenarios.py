"""The summary, the tables and the multirun page of a study with factors."""

import re
from collections import Counter
from dataclasses import replace

import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from studies import run_study

import fitsweep as fs
from fitsweep.figures.catalog import create_metric_charts
from fitsweep.figures.factors import ScenarioGrid
from fitsweep.report.messages import format_terminal_summary, summarize_study
from fitsweep.report.multirun import CompletedRun, write_multirun_report
from fitsweep.report.tables import build_grid_tables
from fitsweep.study.plan import make_plans

pytestmark = pytest.mark.slow
SETTINGS = {"title": "Runs", "style": {"dpi": 50}}


@pytest.fixture(scope="module")
def noise_levels():
    family = fs.models.Polynomial(range(8), [0])
    return run_study(make_plans(fs.Sine(n_test=50), family, [40], 20, {"noise": [0.01, 1]}))


def test_summary_counts_each_methods_scenarios(scenarios):
    wins = Counter(findings.recommendations["model"].iloc[-1] for findings in scenarios)
    (first, first_count), (second, second_count) = wins.most_common()
    text = " ".join(format_terminal_summary(scenarios))
    assert f"is {first} in {first_count} and {second} in {second_count} of 6 scenarios" in text
    assert "polynomial is oracle-tuned" in text
    assert len(text.split()) < 145 and not re.search(r"\b(nan|None)\b", text)


def test_single_method_summary_and_chart_name_its_settings(noise_levels):
    low, high = (findings.recommendations["degree"][0] for findings in noise_levels)
    assert low > high
    expected = f"degree {low} with alpha 0 at noise=0.01, and degree {high} with alpha 0 at noise=1"
    assert expected in summarize_study(noise_levels).headline
    charts = dict(create_metric_charts(ScenarioGrid.from_findings(noise_levels)))
    assert list(charts) == ["factors", "factor_settings", "metric_excess_mse"]
    assert f"degree {low} with alpha 0 at noise 0.01" in charts["factor_settings"].title


CONSTANT, QUINTIC = fs.models.Polynomial(0, [0, 1]), fs.models.Polynomial(5, [0, 1e-9])


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (
            fs.models.Tuned(fs.models.Sklearn(Ridge(), alpha=[0.1, 1]), cv=3),
            "Ridge in all 2 scenarios, tuned by 3-fold cross-validation",
        ),
        (
            {"a": fs.models.Tuned(QUINTIC), "b": fs.models.Tuned(CONSTANT)},
            "a in 1 and b in 1 of 2 scenarios, each tuned by 5-fold cross-validation",
        ),
        (
            {"a": fs.models.Tuned(QUINTIC), "b": CONSTANT},
            "a in 1 and b in 1 of 2 scenarios, with a tuned by 5-fold cross-validation",
        ),
    ],
)
def test_headline_says_which_methods_are_tuned(model, expected):
    findings = run_study(make_plans(fs.Sine(n_test=50), model, [30], 4, {"noise": [0.01, 100]}))
    assert summarize_study(findings).headline.endswith(f" is {expected}.")


def test_warning_names_its_scenario_unless_it_holds_in_all(noise_levels):
    first, second = (replace(findings, failures={"a": "Shared."}) for findings in noise_levels)
    second = replace(second, failures={"a": "Shared.", "b": "Specific."})
    warnings = summarize_study([first, second]).warnings
    assert warnings.count("Shared.") == 1 and "Specific (at noise=1)." in warnings


def test_every_table_has_the_factors_as_keys(scenarios):
    tables = build_grid_tables(scenarios, "s")
    assert {"recommendations", "ranking", "metrics", "summary", "bias_variance"} <= set(tables)
    for table in tables.values():
        assert list(table.key_columns[:2]) == ["noise", "noise_kind"]
        assert len(table.frame[["noise", "noise_kind"]].drop_duplicates()) == 6
    assert {"mae_mean", "mae_se", "oracle_tuned"} <= set(tables["metrics"].frame)


@pytest.mark.parametrize(
    ("change", "is_comparable"), [({"n_test": 9}, True), ({"noise": 0.5}, False)]
)
def test_multirun_names_best_run_only_for_one_process(sine, change, is_comparable, tmp_path):
    source = {"kind": "sine", "noise": 0.1, "n_test": 200}
    runs = [
        CompletedRun("a", "a", {}, source, [sine]),
        CompletedRun("b", "b", {}, source | change, [sine]),
    ]
    text = write_multirun_report(SETTINGS, runs, tmp_path)
    assert ("No run is the best" not in text) == is_comparable
    assert (
        "<tr class=highlighted>" in (tmp_path / "index.html").read_text("utf-8")
    ) == is_comparable


def test_multirun_has_a_row_for_each_scenario(noise_levels, tmp_path):
    runs = [CompletedRun(name, name, {}, {}, noise_levels) for name in "ab"]
    assert "b noise=0.01" in write_multirun_report(SETTINGS, runs, tmp_path)
    table = pd.read_csv(tmp_path / "sweep.csv")
    assert table[["run", "noise"]].to_numpy().tolist() == [
        ["a", 0.01],
        ["a", 1],
        ["b", 0.01],
        ["b", 1],
    ]
