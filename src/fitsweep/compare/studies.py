"""Comparison of up-to-date results, in two passes: estimate every difference, then test them all.

The second pass is separate because the multiple-testing correction needs the number of tests.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from fitsweep.compare.changes import find_changes, find_incomparability_reason
from fitsweep.compare.effect_sizes import Difference
from fitsweep.compare.matching import match_best_cells, match_cells, match_scenarios
from fitsweep.compare.pairing import select_estimator
from fitsweep.compare.records import CellPair, CellScore, Direction, StudyComparison, Verdict
from fitsweep.compare.results import ScenarioResults, TrialSet
from fitsweep.compare.significance import CELL_CONFIDENCE_LEVEL, BonferroniTest
from fitsweep.core.cells import Cell
from fitsweep.core.uncertainty import CONFIDENCE_LEVEL

# With different seeds, a cell within this fraction of the selected one counts as tied with it.
_TIE_TOLERANCE = 0.01
_GRID_NOTE = (
    " The model shown is the grid's recommendation, which may differ from the table's model."
)


@dataclass(frozen=True)
class _Contrast:
    """A pair of cells before its test.

    Parameters
    ----------
    pair
        The cells.
    difference
        The estimate, or None if one revision lacks the cell.
    controls
        For a verdict, the difference of one fixed cell that must confirm it.
    """

    pair: CellPair
    difference: Difference | None = None
    controls: dict[Direction, Difference] = field(default_factory=dict)

    def apply_test(self, test: BonferroniTest) -> CellPair:
        if self.difference is None:
            return self.pair
        change = test(self.difference)
        if control := self.controls.get(change.verdict):
            fixed_cell = test(control)
            if fixed_cell.verdict != change.verdict:
                low, high = min(change.low, fixed_cell.low), max(change.high, fixed_cell.high)
                change = replace(change, verdict="no detectable change", low=low, high=high)
        return replace(self.pair, change=change)


@dataclass
class _StudyEstimates:
    """The contrasts of a study, named as the fields of `study` that they become."""

    study: StudyComparison
    recommended: list[_Contrast] = field(default_factory=list)
    methods: list[_Contrast] = field(default_factory=list)
    shipped: list[_Contrast] = field(default_factory=list)
    cells: list[_Contrast] = field(default_factory=list)

    @property
    def primary_contrasts(self) -> list[_Contrast]:
        if self.study.judged_by_shipped:
            return self.shipped
        return self.recommended + self.methods + self.shipped


def compare_studies(
    runs: Mapping[str, tuple[Sequence[ScenarioResults], Sequence[ScenarioResults]]],
    tolerance: float,
) -> list[StudyComparison]:
    """Compare studies, controlling the family-wise error rate over all of them.

    Parameters
    ----------
    runs
        Each study's scenarios before and after; empty where a revision lacks the study.
    tolerance
        The relative increase in test MSE that is not yet a regression.
    """

    def make_test(contrasts: Iterable[_Contrast], level: float) -> BonferroniTest:
        return BonferroniTest.from_differences((each.difference for each in contrasts), level)

    studies = [_estimate_study(name, *revisions) for name, revisions in runs.items()]
    primary_test = make_test((c for s in studies for c in s.primary_contrasts), CONFIDENCE_LEVEL)
    cell_test = make_test((c for s in studies for c in s.cells), CELL_CONFIDENCE_LEVEL)
    return [_test_study(study, primary_test, cell_test, tolerance) for study in studies]


def _estimate_study(
    name: str, before: Sequence[ScenarioResults], after: Sequence[ScenarioResults]
) -> _StudyEstimates:
    scenarios = match_scenarios(before, after)
    common = [(old, new) for old, new in scenarios if old and new]
    if not (before and after):
        study = StudyComparison(name, "removed" if before else "added")
    else:
        reasons = (find_incomparability_reason(*pair) for pair in common)
        reason = next(filter(None, reasons), None) if common else "It has no scenario in common."
        study = StudyComparison(name, "not comparable", reason)
        study.changes.extend(find_changes(before[0], after[0]))
    estimates = _StudyEstimates(study)
    for old, new in scenarios:
        cell_map = match_cells(old.metadata.grid, new.metadata.grid) if old and new else {}
        if before and after:
            study.cells_removed.extend(_score_unmatched_cells(old, set(cell_map)))
            study.cells_added.extend(_score_unmatched_cells(new, set(cell_map.values())))
        if old and new and not study.reason:
            _estimate_scenario(estimates, old, new, cell_map)
        else:
            estimates.recommended += map(_Contrast, _pair_recommendations(old, new))
    if estimates.study.method:
        # The sizes of a study's scenarios change together, so the last one stands for all.
        _estimate_final_model(estimates, *common[-1])
    return estimates


def _estimate_scenario(
    estimates: _StudyEstimates,
    before: ScenarioResults,
    after: ScenarioResults,
    cell_map: dict[Cell, Cell],
) -> None:
    estimator = select_estimator(before, after, before.grid_trials, after.grid_trials)
    differences = {old: estimator.estimate_difference(old, new) for old, new in cell_map.items()}
    inverse_map = {new: old for old, new in cell_map.items()}
    has_same_seeds = set(before.grid_trials.seeds) == set(after.grid_trials.seeds)
    margin = 1 if has_same_seeds else 1 + _TIE_TOLERANCE

    def make_pair(old: Cell, new: Cell) -> CellPair:
        return CellPair(new.n_train, _score_cell(before, old), _score_cell(after, new))

    def make_selection_contrast(old: Cell, new: Cell) -> _Contrast:
        # Selection is noisy too: one outlying seed can change it. If the worse revision also had
        # the other's cell and did not prefer it, that cell itself must have changed.
        old_errors, new_errors = before.grid_trials.errors, after.grid_trials.errors
        controls: dict[Direction, Difference] = {}
        if old in cell_map and new_errors[new].mean <= margin * new_errors[cell_map[old]].mean:
            controls["worse"] = differences[old]
        if (earlier := inverse_map.get(new)) and (
            old_errors[old].mean <= margin * old_errors[earlier].mean
        ):
            controls["better"] = differences[earlier]
        return _Contrast(make_pair(old, new), estimator.estimate_difference(old, new), controls)

    estimates.recommended += (
        make_selection_contrast(pair.before.cell, pair.after.cell)
        if pair.before and pair.after
        else _Contrast(pair)
        for pair in _pair_recommendations(before, after)
    )
    estimates.methods += (make_selection_contrast(*c) for c in match_best_cells(before, after))
    estimates.cells += (_Contrast(make_pair(*c), differences[c[0]]) for c in cell_map.items())
    if estimates.study.paired is not False:
        method = estimator.description + _GRID_NOTE * before.is_table
        estimates.study = replace(estimates.study, paired=estimator.is_paired, method=method)


def _estimate_final_model(
    estimates: _StudyEstimates, before: ScenarioResults, after: ScenarioResults
) -> None:
    """Also compare at each revision's largest size: after a table grows, common sizes are small."""
    (old_trials, old), (new_trials, new) = before.final_model, after.final_model
    has_procedure = bool(before.procedure_trials or after.procedure_trials)
    # A function has unlimited rows, so extending or shortening its sizes changes no model.
    is_extension = old.n_train in after.recommended or new.n_train in before.recommended
    if not has_procedure and (old.n_train == new.n_train or (is_extension and not after.is_table)):
        return
    estimator = select_estimator(before, after, old_trials, new_trials)
    scores = _score_cell(before, old, old_trials), _score_cell(after, new, new_trials)
    estimates.shipped.append(
        _Contrast(CellPair(new.n_train, *scores), estimator.estimate_difference(old, new))
    )
    estimates.study = replace(
        estimates.study,
        paired=estimator.is_paired,
        method=estimator.description + _GRID_NOTE * (before.is_table and not has_procedure),
        judged_by_shipped=has_procedure,
    )


def _pair_recommendations(
    before: ScenarioResults | None, after: ScenarioResults | None
) -> list[CellPair]:
    old, new = (
        {n: _score_cell(results, cell) for n, cell in results.recommended.items()}
        if results
        else {}
        for results in (before, after)
    )
    return [CellPair(n_train, old.get(n_train), new.get(n_train)) for n_train in sorted(old | new)]


def _score_unmatched_cells(results: ScenarioResults | None, matched: set[Cell]) -> list[CellScore]:
    if results is None:
        return []
    return [_score_cell(results, c) for c in results.grid_trials.errors if c not in matched]


def _score_cell(results: ScenarioResults, cell: Cell, trials: TrialSet | None = None) -> CellScore:
    errors = (trials or results.grid_trials).errors[cell]
    averages = errors.mean, errors.median, math.exp(errors.log_mean)
    return CellScore(cell, *averages, errors.heavy_tail, errors.failed, results.scenario)


def _test_study(
    estimates: _StudyEstimates,
    primary_test: BonferroniTest,
    cell_test: BonferroniTest,
    tolerance: float,
) -> StudyComparison:
    grid_test = cell_test if estimates.study.judged_by_shipped else primary_test
    pairs: dict[str, Any] = {
        "recommended": [contrast.apply_test(grid_test) for contrast in estimates.recommended],
        "methods": [contrast.apply_test(grid_test) for contrast in estimates.methods],
        "shipped": next(
            (contrast.apply_test(primary_test) for contrast in estimates.shipped), None
        ),
        "cells": [contrast.apply_test(cell_test) for contrast in estimates.cells],
    }
    study = replace(estimates.study, **pairs)
    if not study.method:
        return study
    test_outcomes = (pair.change.verdict for pair in study.tested_pairs if pair.change)
    verdict, reason = min(test_outcomes, key=get_args(Verdict).index), None
    if verdict == "not comparable":
        has_failures = any(score.failed for pair in study.tested_pairs for score in pair.scores)
        reason = "Both fail on some seeds." if has_failures else "A single seed has no variance."
    regressions = {pair.n_train for pair in study.tested_pairs if pair.is_regression(tolerance)}
    return replace(study, verdict=verdict, reason=reason, regressions=sorted(regressions))
