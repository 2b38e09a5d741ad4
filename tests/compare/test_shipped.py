"""Each revision's final model, compared at its own largest training size."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from compare.runs import compare_results, run_polynomial
from gate import NOISE_SAMPLERS, ROW_COUNTS, evaluate_gate, generate_rows, run_table_study

from fitsweep.compare.messages import format_headline


def test_worse_model_is_detected_after_a_table_grows():
    x, y = generate_rows(0, 440)
    study = compare_results(
        run_table_study(x[:400], y[:400]), run_table_study(x, y, degrees=[0, 1])
    )
    before, after = study.shipped.scores
    assert (before.cell.n_train, after.cell.n_train) == (300, 330) and 330 in study.regressions
    # The noise has variance 0.04, and the best line leaves 0.2 of the sine's.
    assert before.test_mse_mean == pytest.approx(0.04, rel=0.25)
    assert after.test_mse_mean == pytest.approx(0.24, rel=0.25)
    assert "at N = 300 → 330, after an edit to t.csv" in format_headline(study)


@pytest.mark.slow
def test_shifted_targets_fail_the_gate():
    assert all(list(evaluate_gate(seed, (400, 440), "gaussian"))[1] for seed in range(3))


@pytest.mark.slow
def test_valid_new_rows_pass_the_gate():
    """benchmarks/gate.py tries many more."""
    failures = [
        next(evaluate_gate(*case)) for case in product(range(5), ROW_COUNTS, NOISE_SAMPLERS)
    ]
    assert np.mean(failures) <= 0.05


@pytest.mark.parametrize(
    ("before", "after", "regressions"),
    [
        ([25, 100], [25], []),
        ([25], [25, 100], []),
        ([25, 100], [25, 40], [40]),
        ([100], [40], [40]),
    ],
)
def test_function_is_compared_at_largest_sizes_unless_extended(before, after, regressions):
    study = compare_results(
        run_polynomial([3], [0], before, 200), run_polynomial([3], [0], after, 200)
    )
    assert study.regressions == regressions and bool(study.shipped) == bool(regressions)


@pytest.mark.slow
def test_table_model_is_compared_instead_of_its_grid(monkeypatch):
    monkeypatch.setattr("fitsweep.regression.assessment.nested_cv._MAX_SPLITS", 8)
    x, y = generate_rows(0, 120)
    spline = run_table_study(x, y, family="spline")
    line = run_table_study(x, y, degrees=[0, 1])
    study = compare_results(spline, line)
    assert (study.verdict, study.regressions, study.paired) == ("worse", [90], True)
    assert study.shipped.before.test_mse_mean == pytest.approx(0.04, rel=0.4)
    assert compare_results(line, spline).verdict == "better"
    assert compare_results(run_table_study(x, y), spline).verdict == "no detectable change"

    poor_grid = compare_results(spline, replace(line, procedure_trials=spline.procedure_trials))
    assert poor_grid.recommended[-1].change.verdict == "worse"
    assert poor_grid.verdict == "no detectable change" and poor_grid.tested_pairs == [
        poor_grid.shipped
    ]
