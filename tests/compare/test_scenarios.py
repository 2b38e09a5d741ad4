"""Studies with factors are compared scenario by scenario."""

import json
import re

import pytest
from compare.runs import run_scenarios

import fitsweep as fs
from fitsweep.compare.html_report import write_comparison_page
from fitsweep.compare.output import format_json, format_markdown, print_comparison
from fitsweep.compare.records import Comparison, RevisionInfo
from fitsweep.compare.studies import compare_studies

CUBIC = fs.models.Polynomial([3], [0])


def compare_scenarios(before, after):
    return compare_studies({"study": (before, after)}, 0.01)[0]


def test_regression_in_one_scenario_is_named():
    # A line has more bias than a cubic, and less variance.
    factors = {"noise": [0.1, 10]}
    line = fs.models.Polynomial([1], [0])
    study = compare_scenarios(run_scenarios(CUBIC, factors), run_scenarios(line, factors))
    assert (study.verdict, study.paired, study.regressions) == ("worse", True, [25])
    comparison = Comparison(RevisionInfo("a", None), RevisionInfo("b", None), 0.01, [study])
    output = json.loads(format_json(comparison))
    pairs = output["studies"]["study"]["recommended"]
    outcome_by_noise = {pair["after"]["noise"]: pair["change"]["verdict"] for pair in pairs}
    assert outcome_by_noise == {0.1: "worse", 10: "better"}
    assert output["summary"][1].endswith(": study (noise=0.1) at N = 25.")
    markdown = format_markdown(comparison)
    assert "| noise | N | verdict |" in markdown
    assert re.search(r"^\| 10 \| 25 \| better \|.*\| degree 3 → 1", markdown, re.MULTILINE)
    assert [len(part.recommended) for _, part in study.split_by_scenario()] == [1, 1]


@pytest.mark.parametrize("columns", ["40", "100"])
def test_headline_has_the_worst_row_and_tables_have_factor_columns(columns, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", columns)
    before, after = (
        run_scenarios(
            {"best": fs.models.Polynomial([5], [0]), "other": other}, {"noise": [0.02, 0.05]}
        )
        for other in (fs.models.Polynomial([3], [0.01]), fs.models.Polynomial([3], [10]))
    )
    study = compare_scenarios(before, after)
    worst, last = study.methods
    assert worst.change.ratio > last.change.ratio > 1
    print_comparison(Comparison(RevisionInfo("a", None), RevisionInfo("b", None), 0.01, [study]))
    output = capsys.readouterr().out
    assert output.startswith("study (method other, noise=0.02) is ×")
    recommended, others = output.split("Other methods, at their best cells:")
    assert re.search(r"The recommended model:\s+noise +N +verdict", recommended)
    assert re.search(rf"0.02 +25 +worse .* → {worst.after.test_mse_mean:.3g} ", others)


@pytest.mark.parametrize("old_factors", [{}, {"noise": [0.1]}, {"noise": [0.05, 0.1]}])
def test_scenarios_match_by_level_or_by_the_source_value(old_factors):
    new = run_scenarios(CUBIC, {"noise": [0.1, 0.3]}, noise=5)
    study = compare_scenarios(run_scenarios(CUBIC, old_factors), new)
    (common,) = [pair for pair in study.recommended if pair.change]
    assert (common.scenario, common.change.is_identical) == ({"noise": 0.1}, True)
    assert [score.scenario for score in study.cells_added] == [{"noise": 0.3}]
    assert (study.verdict, study.paired) == ("no detectable change", True)


def test_disjoint_scenarios_are_not_comparable():
    old, new = (run_scenarios(CUBIC, {"noise": levels}) for levels in ([0.1, 0.2], [0.3, 0.4]))
    assert compare_scenarios(old, new).reason == "It has no scenario in common."


@pytest.mark.slow
def test_page_has_figures_and_changed_cells_for_each_scenario(tmp_path):
    factors = {"noise": [0.1, 0.3]}
    before, after = (
        run_scenarios(fs.models.Polynomial([1, 3], [0], intercept=intercept), factors)
        for intercept in ("free", "none")
    )
    study = compare_scenarios(before, after)
    revisions = RevisionInfo("a", None), RevisionInfo("b", None)
    write_comparison_page(Comparison(*revisions, 0.01, [study]), tmp_path / "index.html")
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert all(f"<strong>At noise={level}: " in page for level in factors["noise"])
    assert 'data-key><button type="button">noise<' in page
