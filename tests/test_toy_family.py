"""A family that is defined only here works with every part of a study."""

from dataclasses import asdict

import numpy as np
import pytest
from compare.runs import compare_results, run_model
from studies import compute_findings

import fitsweep as fs
from fitsweep.compare.html_report import write_comparison_page
from fitsweep.compare.records import Comparison, RevisionInfo
from fitsweep.figures.options import Style
from fitsweep.report.index import render_report
from fitsweep.report.study_section import build_study_section


class PiecewiseConstant(fs.models.Family):
    """The mean or the median of y on each of `steps` equal intervals of [0, 1]."""

    name = "piecewise"

    def __init__(self, steps):
        self.axes = (
            fs.models.Axis("steps", tuple(steps), flexible="last"),
            fs.models.Axis("statistic", ("mean", "median")),
        )

    def fit(self, sample, seeds):
        steps, statistics = (axis.values for axis in self.axes)
        return FittedSteps(
            [fit_step_heights(sample, n, getattr(np, c)) for n in steps for c in statistics]
        )


class FittedSteps(fs.models.Fitted):
    def __init__(self, by_setting):
        self.by_setting = by_setting

    def predict(self, x):
        result = [
            np.take_along_axis(step_heights, compute_step_indices(x, step_heights.shape[1]), 1)
            for step_heights in self.by_setting
        ]
        return np.stack(result)


def compute_step_indices(x, steps):
    return np.clip(x[:, 0] * steps, 0, steps - 1).astype(int)


def fit_step_heights(sample, steps, statistic):
    rows = zip(compute_step_indices(sample.x, steps), sample.y, strict=True)
    return np.array(
        [
            [statistic(y[indices == k] if k in indices else y) for k in range(steps)]
            for indices, y in rows
        ]
    )


def test_custom_family_has_statistics_and_a_recommendation():
    result = fs.sweep(fs.Step(), model=PiecewiseConstant([1, 2, 4]), n_train=100, seeds=60)
    row = result.recommend().iloc[0]
    assert (row["steps"], row["statistic"]) == (2, "mean")
    assert row["test_mse_mean"] == pytest.approx(0.01 * (1 + 2 / 100), rel=0.02)
    assert result.bias_variance()["bias2"][0] == pytest.approx(0.25, rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    "other_methods", [{}, {"line": fs.models.Polynomial(1)}], ids=["alone", "ranked"]
)
def test_custom_family_has_figures_and_a_report(other_methods, tmp_path):
    findings = compute_findings(
        fs.Step(), {"piecewise": PiecewiseConstant([1, 2, 4]), **other_methods}, [20, 60], 20
    )
    settings = {"name": "toy", "title": "Toy", "source": {"kind": "step"}, "style": asdict(Style())}
    page = render_report([build_study_section([findings], settings, tmp_path / "figures")])
    assert "steps 2 with statistic mean" in page.replace("\xa0", " ")
    figures = {file.stem for file in (tmp_path / "figures").iterdir()}
    assert figures >= (
        {"methods", "ranking"} if other_methods else {"errors", "heatmap", "bias_variance"}
    )


@pytest.mark.slow
def test_custom_family_can_be_compared_between_revisions(tmp_path):
    before, after = (run_model(PiecewiseConstant(steps), 60, 30) for steps in ([2, 8], [1, 2]))
    result = compare_results(before, after)
    assert (result.verdict, result.regressions, len(result.cells)) == ("worse", [60], 2)
    revisions = RevisionInfo("main", None), RevisionInfo("workspace", None)
    write_comparison_page(Comparison(*revisions, 0.01, [result]), tmp_path / "page.html")
    assert "steps" in (tmp_path / "page.html").read_text(encoding="utf-8")
