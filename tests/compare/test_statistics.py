"""Verdicts on in-memory sweeps, which pass through the file formats but not through git."""

import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from compare.runs import SINE, compare_results, get_trial_errors, replace_errors, run_polynomial
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fitsweep as fs
from fitsweep.compare.output import format_json
from fitsweep.compare.records import Comparison, RevisionInfo
from fitsweep.compare.studies import compare_studies
from fitsweep.sources.diabetes import load_glucose_table

parametrize_pairing = pytest.mark.parametrize("paired", [True, False], ids=["paired", "unpaired"])
GLUCOSE = {"kind": "glucose"}


def run_glucose(degrees, alphas, n_train=(25, 100, 332), seeds=1000):
    return run_polynomial(degrees, alphas, n_train, seeds, load_glucose_table(), GLUCOSE)


def get_degree(score):
    return score.cell.values["degree"]


def count_significant(pairs):
    return sum(pair.change.verdict in ("better", "worse") for pair in pairs)


@parametrize_pairing
def test_heavy_tail_is_tested_by_geometric_mean(paired):
    low, high = run_polynomial([3], [0], [25], 1000), run_polynomial([10], [0], [25], 1000)
    study = compare_results(low, high, paired)
    change = study.recommended[0].change
    assert (study.verdict, study.regressions, study.paired) == ("worse", [25], paired)
    assert change.measure == "geometric mean"
    errors = [get_trial_errors(results) for results in (low, high)]
    assert change.ratio == pytest.approx(stats.gmean(errors[1] / errors[0]))
    assert 1 < change.low < change.ratio < change.high
    assert compare_results(high, low, paired).verdict == "better"


def test_paired_verdict_matches_scipy_ttest_rel():
    before = run_polynomial([5], [0], [100], 40)
    old = get_trial_errors(before)
    seen = set()
    for alpha in (1e-8, 1e-7, 1e-6, 3e-6, 1e-5, 1e-4):
        after = run_polynomial([5], [alpha], [100], 40)
        new = get_trial_errors(after)
        change = compare_results(before, after).recommended[0].change
        by_mean = change.measure == "mean" and change.verdict != "no detectable change"
        assert by_mean == (stats.ttest_rel(new, old).pvalue < 0.05 / 2)
        seen.add(by_mean)
    assert seen == {True, False}


def test_pairing_increases_power():
    before, after = run_polynomial([5], [0], [100], 100), run_polynomial([6], [0], [100], 100)
    assert compare_results(before, after).verdict == "worse"
    assert compare_results(before, after, paired=False).verdict == "no detectable change"


@pytest.mark.parametrize("counts", [(200, 200), (30, 400)])
@pytest.mark.slow
def test_disjoint_seeds_give_no_false_positive_cells(counts):
    grid = range(16), [0, *np.logspace(-8, 1, 10)], [20, 25, 30, 40, 50, 100]
    for start in (0, 1000, 2000):
        seeds = [list(range(start + 500 * at, start + 500 * at + n)) for at, n in enumerate(counts)]
        study = compare_results(run_polynomial(*grid, seeds[0]), run_polynomial(*grid, seeds[1]))
        assert len(study.cells) == 1056 and count_significant(study.cells) == 0
        assert not study.paired and "share no seeds" in study.method


@pytest.mark.slow
def test_selection_noise_is_not_significant():
    grid = range(8), [0], [10, 25]
    blocks = [
        run_polynomial(*grid, list(range(start, start + 200))) for start in range(0, 4000, 200)
    ]
    studies = [compare_results(before, after) for before, after in pairwise(blocks)]
    pairs = [pair for study in studies for pair in study.recommended]
    overturned = [pair for pair in pairs if pair.before.cell != pair.after.cell]
    assert len(overturned) > 5 and count_significant(overturned) == 0
    assert all(pair.change.low <= 1 <= pair.change.high for pair in overturned)


def test_worse_recommendation_counts_if_the_old_cell_also_worsened():
    noisy = run_polynomial(range(8), [0], [25], 300, fs.Sine(noise=0.2), SINE | {"noise": 0.2})
    study = compare_results(run_polynomial(range(8), [0], [25], 300), noisy)
    assert get_degree(study.recommended[0].before) > get_degree(study.recommended[0].after)
    assert study.regressions == [25]


@pytest.mark.slow
def test_intervals_cover_the_true_ratio():
    cells = {"before": 3, "after": 5}
    truth = fs.sweep(fs.Sine(n_test=100), [3, 5], [0], [50], 20_000).summary()["test_mse_mean"]
    covered = []
    for start in range(0, 4000, 100):
        seeds, source = list(range(start, start + 100)), fs.Sine(n_test=100)
        revisions = [
            run_polynomial([degree], [0], [50], seeds, source) for degree in cells.values()
        ]
        change = compare_results(*revisions).recommended[0].change
        covered += [change.low <= truth[1] / truth[0] <= change.high] * (change.measure == "mean")
    assert len(covered) > 30 and np.mean(covered) >= 0.9


@parametrize_pairing
def test_rounding_is_no_change(paired):
    original, error = run_polynomial(range(11), [0, 0.1], [10, 25], 200), 1 + 3e-8
    errors = {
        cell: replace(e, mean=e.mean * error) for cell, e in original.grid_trials.errors.items()
    }
    load_trials = {
        cell: values * error for cell, values in original.grid_trials.load_trials().items()
    }
    study = compare_results(
        original, replace_errors(original, errors, lambda: load_trials), paired, tolerance=0
    )
    assert study.verdict == "no detectable change"
    assert all(pair.change.is_identical for pair in study.cells + study.recommended)


@parametrize_pairing
def test_exact_fits_are_identical(paired):
    source = fs.Polynomial([1, 2, 3], noise=0)
    before, after = (run_polynomial([degree], [0], [25], 100, source) for degree in (2, 6))
    assert compare_results(before, after, paired).recommended[0].change.is_identical


def test_cells_are_matched_by_value():
    study = compare_results(
        run_polynomial([1, 3], [0.3, 1], [25], 50),
        run_polynomial([3, 5], [0, 0.1 * 3], [25, 50], 50),
    )
    assert [pair.after.cell.label for pair in study.cells] == ["degree 3 with alpha 0.3"]
    assert study.cells[0].change.is_identical
    assert (len(study.cells_added), len(study.cells_removed)) == (7, 3)
    assert [pair.before is None for pair in study.recommended] == [False, True]


def test_different_seed_counts_pair_on_common_seeds():
    study = compare_results(
        run_polynomial([3, 9], [0], [25], 100),
        run_polynomial([3, 9], [0], [25], list(range(299, -1, -1))),
    )
    assert study.method == "Paired on 100 shared seeds."
    assert all(pair.change.is_identical for pair in study.cells)


@pytest.mark.parametrize(
    ("key", "make_settings"),
    [
        ("source.noise", lambda noise: {"kind": "sine", "noise": noise}),
        (
            "source.draw.sd",
            lambda sd: {"kind": "simulation", "draw": {"_target_": "a.f", "sd": sd}},
        ),
        (
            "source.function.k",
            lambda k: {"kind": "function", "function": {"_target_": "f", "k": k}},
        ),
        ("source.domain", lambda domain: {"kind": "polynomial", "domain": domain}),
    ],
)
def test_generator_argument_change_is_compared_unpaired(key, make_settings):
    runs = (run_polynomial([3], [0], [25], 200, fs.Sine(x), make_settings(x)) for x in (0.1, 0.2))
    study = compare_results(*runs)
    assert (study.verdict, study.paired) == ("worse", False)
    assert [(c.key, c.before, c.after) for c in study.changes] == [(key, 0.1, 0.2)]


def test_tolerance_determines_regression():
    before, after = run_polynomial([5], [0], [100], 500), run_polynomial([8], [0], [100], 500)
    assert compare_results(before, after, tolerance=0.02).regressions == [100]
    lenient = compare_results(before, after, tolerance=0.1)
    assert (lenient.verdict, lenient.regressions) == ("worse", [])


@parametrize_pairing
@pytest.mark.slow
def test_resampling_correction_hides_trivial_table_difference(paired):
    before, after = run_glucose([1], [0.1], [332], 5000), run_glucose([1], [0], [332], 5000)
    old, new = (get_trial_errors(results) for results in (before, after))
    assert stats.ttest_rel(old, new).pvalue < 0.01
    assert compare_results(before, after, paired, tolerance=0).verdict == "no detectable change"


@parametrize_pairing
@pytest.mark.parametrize("degree", [0, 9])
@pytest.mark.slow
def test_regression_on_a_table_is_detected(paired, degree):
    study = compare_results(run_glucose([1], [0.1]), run_glucose([degree], [0]), paired)
    assert study.verdict == "worse" and 100 in study.regressions


def test_different_tasks_are_not_comparable():
    sine = run_polynomial([3], [0], [25], 20)
    own = SINE | {"kind": "function", "function": {"_target_": "a.f"}}
    for before, after, reason in [
        (sine, run_glucose([3], [0], [25], 20), "another target"),
        (
            sine,
            run_polynomial([3], [0], [25], 20, fs.Runge(), SINE | {"kind": "runge"}),
            "another source",
        ),
        (run_polynomial([3], [0], [25], 1), run_polynomial([4], [0], [25], 1), "single seed"),
        (
            run_polynomial([3], [0], [25], 20, fs.Sine(), own),
            replace(run_polynomial([3], [0], [25], 20, fs.Step(), own), files={"a.py": "b"}),
            "code of its function",
        ),
    ]:
        study = compare_results(before, after)
        assert study.verdict == "not comparable" and reason in study.reason
        assert not study.regressions


def test_edit_that_keeps_the_samples_is_paired():
    before, after = (
        replace(run_glucose([1], [0], [50], 50), files={"t.csv": digest}) for digest in "ab"
    )
    study = compare_results(before, after)
    assert study.paired and [change.kind for change in study.changes] == ["data"]


@pytest.mark.parametrize(
    ("old", "new", "keys"),
    [
        ({"max_features": 1}, {"max_features": 1.0}, ["model.max_features"]),
        ({"grid": {"a": [1], "b": [2]}}, {"grid": {"b": [2], "a": [1]}}, ["model.grid"]),
        ({"as_written": ["a"]}, {"as_written": "0123", "added_key": []}, []),
    ],
)
def test_literal_and_order_changes_are_named(old, new, keys):
    results = run_polynomial([3], [0], [25], 20)
    runs = (replace(results, settings=results.settings | {"model": model}) for model in (old, new))
    assert [change.key for change in compare_results(*runs).changes] == keys


def test_added_and_removed_studies_are_listed():
    results = run_polynomial([3], [0], [25], 20)
    studies = compare_studies({"new": ([], [results]), "old": ([results], [])}, 0.01)
    assert [study.verdict for study in studies] == ["added", "removed"]


def test_infinite_mean_is_worse_and_null_in_json():
    before, after = run_polynomial([3], [0], [25], 200), run_polynomial([10], [0], [25], 200)
    cells = {
        cell: replace(e, mean=np.inf, se=np.inf) for cell, e in after.grid_trials.errors.items()
    }
    study = compare_results(before, replace_errors(after, cells))
    text = format_json(Comparison(RevisionInfo("a", None), RevisionInfo("b", None), 0.01, [study]))
    output = json.loads(text)["studies"]["study"]
    assert (
        output["verdict"] == "worse" and output["recommended"][0]["after"]["test_mse_mean"] is None
    )


@given(st.integers(0, 12), st.integers(0, 12), st.integers(2, 60), st.booleans())
@pytest.mark.slow
def test_swapping_revisions_mirrors_the_verdict(first, second, seeds, paired):
    revisions = [run_polynomial([degree], [0], [15], seeds) for degree in (first, second)]
    forward, backward = (
        compare_results(*order, paired).recommended[0].change
        for order in (revisions, revisions[::-1])
    )
    mirror = {"better": "worse", "worse": "better"}
    assert backward.verdict == mirror.get(forward.verdict, forward.verdict)
    assert forward.ratio * backward.ratio == pytest.approx(1)
    assert forward.low <= forward.ratio <= forward.high
    if forward.verdict in mirror:
        assert not forward.low <= 1 <= forward.high
