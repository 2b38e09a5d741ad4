"""Proposing and cross-validating a table's candidates, for `selection` to compare."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from fitsweep.regression.candidates.base import Candidate, CandidateFit
from fitsweep.regression.candidates.context import SearchContext
from fitsweep.regression.config import THRESHOLDS, ModelConfig
from fitsweep.regression.cross_validation import (
    CrossValidation,
    select_unordered_scheme,
)
from fitsweep.regression.forecasting import (
    list_simple_trends,
    propose_time_series,
)
from fitsweep.regression.preprocessing.replicates import average_replicates
from fitsweep.regression.selection import Selection, select_by_criterion, select_model
from fitsweep.tables.dataset import Dataset

# Is called with the fraction of the work that is done.
Progress = Callable[[float], None]
# The model of a larger table is selected on a sample of this size, with a smaller stack.
_MAX_SELECTION_ROWS, _MAX_STACK_SIZE_OF_SAMPLE = 8000, 4


def search_candidates(
    data: Dataset,
    config: ModelConfig,
    candidate_types: Sequence[type[Candidate]],
    progress: Progress | None = None,
) -> Selection:
    """Cross-validate the candidates of each type, and select among them. Times are ignored."""
    rows, scheme = _select_search_rows(data), select_unordered_scheme(data)
    context = SearchContext(rows, config, scheme, is_weighted=data.weights is not None)
    fits: list[CandidateFit] = []
    for index, candidate_type in enumerate(candidate_types):
        fits += map(context.cross_validate, candidate_type.propose_candidates(context))
        if progress:
            progress((index + 1) / len(candidate_types))
    max_stack_size = _MAX_STACK_SIZE_OF_SAMPLE if len(data.y) > _MAX_SELECTION_ROWS else math.inf
    return select_model(fits, context.has_multiplicative_noise, max_stack_size)


def search_time_series(context: SearchContext, unordered: Selection) -> Selection:
    """Select among simple trends and the model that was selected without regard to time."""
    trends = [*list_simple_trends(context), unordered.selected.candidate]
    fits = tuple(map(context.cross_validate, propose_time_series(context, trends)))
    return Selection(fits, select_by_criterion(fits))


def reselect_parametric(
    previous: Selection, config: ModelConfig, scheme: CrossValidation, data: Dataset
) -> CandidateFit | None:
    """Select among the parametric types of `previous` again, for `data` with other weights."""
    types = list(dict.fromkeys(type(fit.candidate) for fit in previous.parametric_fits))
    if not types:
        return None
    selected = search_candidates(data, config, types).selected
    # A more complex model would win only by following the most precise rows.
    max_complexity = max(previous.selected.candidate.complexity, THRESHOLDS.max_weighted_complexity)
    if selected.candidate.complexity > max_complexity:
        return None
    return fit_all_rows(selected, data, scheme)


def fit_all_rows(fit: CandidateFit, data: Dataset, scheme: CrossValidation) -> CandidateFit:
    return fit if fit.data is data else fit.candidate.cross_validate(data, scheme)


def _select_search_rows(data: Dataset) -> Dataset:
    """Average replicates, and sample a large table, keeping its extreme rows."""
    data = average_replicates(data)
    if len(data.y) <= _MAX_SELECTION_ROWS:
        return data
    sample = np.random.default_rng(0).choice(len(data.y), _MAX_SELECTION_ROWS, replace=False)
    extremes = data.x.argmin(axis=0), data.x.argmax(axis=0), [data.y.argmin(), data.y.argmax()]
    return data.take_rows(np.unique(np.concatenate([sample, *extremes])))
