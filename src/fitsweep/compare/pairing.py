"""The choice between a paired and an unpaired estimate of the differences between two runs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fitsweep.compare.changes import have_same_samples
from fitsweep.compare.effect_sizes import (
    ComparisonDesign,
    Difference,
    compare_failure_counts,
    estimate_paired_difference,
    estimate_unpaired_difference,
)
from fitsweep.compare.results import ScenarioResults, TrialSet
from fitsweep.core.cells import Cell

# Relative to the baseline MSE: residuals of 1e-11 of the target's SD are an exact fit.
_EXACT_FIT_RELATIVE_MSE = 1e-22


@dataclass(frozen=True)
class DifferenceEstimator:
    """A function of the old and the new cell, with a `description` of it for the user."""

    is_paired: bool
    description: str
    estimate_difference: Callable[[Cell, Cell], Difference]


def select_estimator(
    before: ScenarioResults, after: ScenarioResults, old: TrialSet, new: TrialSet
) -> DifferenceEstimator:
    """Pair the trials `old` of `before` and `new` of `after` by seed, where that is possible.

    Parameters
    ----------
    before, after
        The scenario's results in the earlier and the later revision.
    old
        The trials of `before`.
    new
        The trials of `after`.
    """
    has_same_samples = have_same_samples(before, after)
    seeds, old_indices, new_indices = np.intersect1d(old.seeds, new.seeds, return_indices=True)
    has_same_features = before.metadata.feature_names == after.metadata.feature_names
    design = ComparisonDesign(
        len(old.seeds),
        len(new.seeds),
        test_train_ratio=max(old.test_train_ratio, new.test_train_ratio),
        has_same_table=has_same_samples and has_same_features,
        test_size_ratio=after.metadata.n_test / before.metadata.n_test,
        min_mse=max(_EXACT_FIT_RELATIVE_MSE * min(before.baselines.values()), 1e-300),
    )
    unpaired_reason = None
    if not has_same_samples:
        unpaired_reason = "the revisions drew different samples"
    elif 2 * len(seeds) < min(len(old.seeds), len(new.seeds)):
        unpaired_reason = f"the revisions share {'too few' if len(seeds) else 'no'} seeds"
    elif not (old.load_trials() and new.load_trials()):
        unpaired_reason = "per-seed scores are not in the workspace or the cache"

    def estimate_difference(old_cell: Cell, new_cell: Cell) -> Difference:
        errors = old.errors[old_cell], new.errors[new_cell]
        if any(statistics.failed for statistics in errors):
            return compare_failure_counts(*errors)
        if unpaired_reason:
            return estimate_unpaired_difference(*errors, design)
        trials = old.load_trials()[old_cell][old_indices], new.load_trials()[new_cell][new_indices]
        return estimate_paired_difference(*errors, *trials, design)

    description = f"Paired on {len(seeds):,} shared seeds."
    if unpaired_reason:
        description = f"Unpaired, from the summaries: {unpaired_reason}."
    description += " With Nadeau and Bengio's correction for resampling a table." * before.is_table
    return DifferenceEstimator(unpaired_reason is None, description, estimate_difference)
