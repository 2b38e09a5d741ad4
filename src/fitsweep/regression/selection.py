"""Model selection by cross-validated error plus a complexity penalty."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitsweep.regression.candidates.base import CandidateFit
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.stacking import fit_stack


@dataclass(frozen=True)
class Selection:
    """The outcome of a comparison, in which all fits share their rows and their folds.

    fits : every candidate, then the stack if there is one.
    """

    fits: tuple[CandidateFit, ...]
    selected: CandidateFit

    @property
    def parametric_fits(self) -> list[CandidateFit]:
        return [fit for fit in self.fits if fit.candidate.is_parametric]


def select_model(
    fits: Sequence[CandidateFit], is_positive: bool = False, max_stack_size: float = np.inf
) -> Selection:
    """Select the best parametric fit, or a stack of it with the nonparametric ones.

    is_positive : whether a parametric fit that predicts a negative target is ineligible.
    Where the family has no parametric model, the first fit takes that role.
    """
    base_fits = [fit for fit in fits if not fit.candidate.is_parametric]
    parametric = [fit for fit in fits if fit.candidate.is_parametric]
    if is_positive:
        parametric = [fit for fit in parametric if not _has_negative_prediction(fit)] or parametric
    simple = select_by_criterion(parametric) if parametric else fit_stack(fits[:1], complexity=0)
    sample_size = simple.scheme.compute_effective_sample_size(simple.data)
    if not base_fits or sample_size < THRESHOLDS.min_stack_sample_size:
        return Selection(tuple(fits), simple)
    if parametric and simple.candidate.is_stackable:
        base_fits.append(simple)
    stack = fit_stack(base_fits, max_stack_size)
    return Selection((*fits, stack), select_by_criterion([simple, stack]))


def select_by_criterion(fits: Sequence[CandidateFit]) -> CandidateFit:
    """Minimize log(cv_mse) + complexity * penalty / residual_dof. Ties go to the earlier fit.

    The penalty grows like the log Occam factor of a coefficient: with the log of the sample size
    and of the ratio of the target's variance to the noise variance.
    """
    best = min(fits, key=lambda fit: fit.log_cv_error)
    sample_size = best.scheme.compute_effective_sample_size(best.data)
    baseline = replace(best, out_of_fold_predictions=best.scheme.predict_baseline(best.data))
    log_ratio = np.clip(baseline.log_cv_error - best.log_cv_error, 0, np.log(1e4))
    penalty = THRESHOLDS.penalty_per_log * (np.log(sample_size) + log_ratio)
    penalty = max(penalty, THRESHOLDS.min_penalty)

    def compute_criterion(fit: CandidateFit) -> float:
        is_parametric = fit.candidate.is_parametric
        parameter_count = fit.effective_parameters if is_parametric else THRESHOLDS.stack_dof
        residual_dof = fit.scheme.compute_residual_dof(fit.data, parameter_count)
        gain = max(penalty / max(residual_dof, 0.5), THRESHOLDS.min_relative_gain)
        return fit.log_cv_error + fit.candidate.complexity * gain

    return min(fits, key=compute_criterion)


def _has_negative_prediction(fit: CandidateFit) -> bool:
    """At a row; or for one feature, up to one range beyond the data, short of a sign change."""
    x = fit.data.x
    if x.shape[1] > 1:
        return bool((fit.out_of_fold_predictions < 0).any())
    low, high, span = x.min(), x.max(), np.ptp(x)
    grid = np.linspace(low - span if low < 0 else max(low - span, low / 2), high + span)
    return bool(fit.predictor.predict(grid[:, None]).min() < 0)
