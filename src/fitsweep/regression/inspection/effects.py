"""The effect of a feature on the prediction, as accumulated local effects (Apley and Zhu, 2020).

Each row is moved only across the quantile bin that contains it, and the mean changes of the bins
are accumulated. So the model is evaluated only near the data, even if features are correlated.
"""

from collections.abc import Callable, Iterable

import numpy as np
from pandas import DataFrame

from fitsweep.core.arrays import Array, Indices
from fitsweep.tables.dataset import Dataset

PredictFunction = Callable[[Array], Array]
_MAX_ROWS, _BIN_COUNT, _STEPS_PER_BIN = 1000, 20, 3
_MAX_LEVELS, _ROWS_PER_LEVEL = 20, 200
# An effect is monotonic if its net change is at least this share of its total variation.
_MIN_NET_CHANGE = 0.8


def compute_effects(
    predict: PredictFunction, data: Dataset, labels: Iterable[str]
) -> dict[str, DataFrame]:
    """Compute each feature's curve, as the columns `value` and `effect`.

    Parameters
    ----------
    data : the rows over which each effect is centered on 0.
    labels : the features to compute. A constant one is omitted from the result.
    """
    x = data.x[np.random.default_rng(0).permutation(len(data.y))[:_MAX_ROWS]]
    feature_indices = {feature.label: index for index, feature in enumerate(data.features)}
    curves = {}
    for label in labels:
        feature = data.features[feature_indices[label]]
        columns = np.flatnonzero(np.equal(data.feature_indices, feature_indices[label]))
        observed = x[~np.isnan(x[:, columns]).any(axis=1)]
        if not len(observed) or not np.ptp(observed[:, columns], axis=0).any():
            continue
        if feature.kind == "text":
            levels, effect = _compute_level_effects(predict, observed, columns)
            curves[label] = DataFrame({"value": np.take(feature.levels, levels), "effect": effect})
        else:
            values, effect = _accumulate_local_effects(predict, observed, columns[0])
            curves[label] = DataFrame({"value": values, "effect": effect})
    return curves


def describe_direction(curve: DataFrame) -> str:
    """Describe how the prediction changes along a curve from `compute_effects`."""
    if curve["value"].dtype.kind != "f":
        return f"highest for {curve['value'].iloc[-1]}"
    changes = np.diff(curve["effect"])
    if abs(changes.sum()) <= _MIN_NET_CHANGE * np.abs(changes).sum():
        return "non-monotonic"
    return "increasing" if changes.sum() > 0 else "decreasing"


def _accumulate_local_effects(
    predict: PredictFunction, x: Array, column: int
) -> tuple[Array, Array]:
    values, edges, step_count = x[:, column], np.unique(x[:, column]), 1
    if len(edges) > _BIN_COUNT:
        quantiles = np.quantile(values, np.linspace(0, 1, _BIN_COUNT + 1), method="inverted_cdf")
        edges, step_count = np.unique(quantiles), _STEPS_PER_BIN
    # (step_count + 1, bins). A bin includes its upper edge, so none is empty.
    points = np.linspace(edges[:-1], edges[1:], step_count + 1)
    bins = np.maximum(np.searchsorted(edges, values) - 1, 0)
    shifted = np.repeat(x[None], len(points), axis=0)
    shifted[..., column] = points[:, bins]
    changes = np.diff(predict(np.concatenate(shifted)).reshape(len(points), -1), axis=0)
    mean_changes = np.array([np.bincount(bins, step) for step in changes]) / np.bincount(bins)
    grid, effect = np.append(edges[0], points[1:].T), np.append(0, np.cumsum(mean_changes.T))
    return grid, effect - np.interp(values, grid, effect).mean()


def _compute_level_effects(
    predict: PredictFunction, x: Array, columns: Indices
) -> tuple[Indices, Array]:
    """Compute the partial dependence on the most frequent levels, in increasing order of effect."""
    level_numbers = np.arange(1, len(columns) + 1)
    counts = np.bincount((x[:, columns] @ level_numbers).astype(np.int64))
    levels = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MAX_LEVELS)]
    rows, means = x[:_ROWS_PER_LEVEL].copy(), []
    for level in levels:
        rows[:, columns] = level_numbers == level
        means.append(predict(rows).mean())
    effect = np.array(means) - np.average(means, weights=counts[levels])
    order = np.argsort(effect, kind="stable")
    return levels[order], effect[order]
