"""Fitting one method to a block of seeds, and keeping what a study needs from the models.

Not every model can be stored without pickle, so these outputs are stored in their place.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.families.protocol import FitLog, merge_logs
from fitsweep.study.bias_variance import PredictionMoments, compute_moments, merge_moments
from fitsweep.study.blocks import Block
from fitsweep.study.diagnostics import DiagnosticsRequest, compute_diagnostics
from fitsweep.study.metrics import compute_metrics


@dataclass(frozen=True)
class TrialOutputs:
    """The outputs of one method at one training size, for consecutive seeds.

    Parameters
    ----------
    scores
        "train_mse", "test_mse" and "underdetermined", each (settings, seeds), and for a tuned
        method "selected", (seeds,), and "tied_axes", (tuned axes, seeds).
    metrics
        The values of each of the user's metrics, (settings, seeds).
    log
        The failures and warnings.
    moments
        From `compute_moments`.
    diagnostics
        From `compute_diagnostics`.
    """

    scores: dict[str, np.ndarray]
    metrics: dict[str, Array]
    log: FitLog
    moments: list[PredictionMoments] = field(default_factory=list)
    diagnostics: dict[str, Array] = field(default_factory=dict)


def run_trials(
    block: Block, method: str, sizes: Sequence[int], request: DiagnosticsRequest | None
) -> list[TrialOutputs]:
    """Fit and score one method at several training sizes.

    Parameters
    ----------
    block
        The seeds and their samples.
    method
        The name of the method.
    sizes
        The training sizes, for each of which one output is returned.
    request
        The diagnostics to compute. With None, both moments and diagnostics are skipped.
    """
    family, training = block.plan.families[method], [block.training[n] for n in sizes]
    fits = [family.fit(sample, block.seeds) for sample in training]
    train_mse, test_mse = family.score_fits(fits, training, block.test)
    results = []
    for fitted, sample, train, test in zip(fits, training, train_mse, test_mse, strict=True):
        underdetermined = np.broadcast_to(fitted.underdetermined, test.shape)
        scores = {"train_mse": train, "test_mse": test, "underdetermined": underdetermined}
        if fitted.selected_settings is not None:
            scores["selected"] = fitted.selected_settings
            shape = len(family.tuned_axes), len(block.seeds)
            scores["tied_axes"] = np.broadcast_to(fitted.tied_axes, shape)
        fit_log = dict(fitted.log)  # copied before further predictions repeat its warnings
        metrics, metric_log = compute_metrics(block, fitted)
        outputs = TrialOutputs(scores, metrics, merge_logs(fit_log, metric_log))
        if request:
            moments = compute_moments(block, family, fitted, sample)
            diagnostics = compute_diagnostics(block, family, fitted, request)
            outputs = replace(outputs, moments=moments, diagnostics=diagnostics)
        results.append(outputs)
    return results


def concatenate_outputs(parts: Sequence[TrialOutputs]) -> TrialOutputs:
    """Combine the outputs of consecutive seeds.

    Parameters
    ----------
    parts
        The outputs, in seed order. Later ones may lack diagnostics.
    """
    return TrialOutputs(
        scores=concatenate_seeds([part.scores for part in parts]),
        metrics=concatenate_seeds([part.metrics for part in parts]),
        log=merge_logs(*(part.log for part in parts)),
        moments=reduce(merge_moments, (part.moments for part in parts)),
        diagnostics=concatenate_seeds([part.diagnostics for part in parts]),
    )


def concatenate_seeds(parts: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Concatenate the arrays of each name along their last axis.

    Parameters
    ----------
    parts
        Arrays by name, in seed order. The first has every name.
    """
    return {
        name: np.concatenate([part[name] for part in parts if name in part], axis=-1)
        for name in parts[0]
    }
