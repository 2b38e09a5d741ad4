"""The fitted curves and the coefficients of the first seeds, for figures."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fitsweep.core.arrays import Array, get_subsample_slice
from fitsweep.core.errors import InputError
from fitsweep.core.uncertainty import compute_sorted_quantile
from fitsweep.families.protocol import Family, Fitted
from fitsweep.sources.source import Source
from fitsweep.study.blocks import Block
from fitsweep.study.findings import BAND_LEVELS, CoefficientSummary, FittedCurves
from fitsweep.study.plan import Plan

# For each method name and size index, the result of `compute_diagnostics` over all seeds.
Diagnostics = Mapping[tuple[str, int], Mapping[str, Array]]
_MAX_DATA_POINTS, _MAX_TRAINING_POINTS = 2000, 400
_EXAMPLE_COUNT = 3
# Curves extend this fraction of the data range beyond each end.
_MARGIN = 0.1
# With each of these strides, one of the points falls on each end of the data range.
_MAX_STEPS, _STRIDES = 360, (1, 2, 3, 5, 6)


@dataclass(frozen=True)
class DiagnosticsRequest:
    """Which diagnostics of a block to keep.

    Parameters
    ----------
    seed_count
        The number of the block's leading seeds.
    stride
        Curves are evaluated at every `stride`-th point of the finest grid.
    has_first_seed
        Whether to keep the coefficients of the block's first seed.
    """

    seed_count: int = 1
    stride: int = 1
    has_first_seed: bool = True

    @classmethod
    def from_block(cls, block: Block) -> "DiagnosticsRequest":
        """Request what the figures of the block's plan need.

        Parameters
        ----------
        block
            The seeds.
        """
        start = block.indices.start
        seed_count = max(count_diagnostic_seeds(block.plan) - start, 0)
        return cls(seed_count, _select_stride(block.plan), start == 0)

    def select_arrays(self, diagnostics: Mapping[str, Array]) -> dict[str, Array]:
        """Reduce one seed's complete diagnostics to this request.

        Parameters
        ----------
        diagnostics
            Computed with the default request.
        """
        return {
            name: values[:, :: self.stride] if name == "curves" else values
            for name, values in diagnostics.items()
            if self.seed_count and (name != "coefficients" or self.has_first_seed)
        }


def count_diagnostic_seeds(plan: Plan) -> int:
    """Count the seeds behind a quantile band: up to 250, and fewer if the grid is large.

    Parameters
    ----------
    plan
        The scenario.
    """
    return min(len(plan.seeds), max(min(160_000 // len(plan.grid), 250) // 50 * 50, 20))


@np.errstate(over="ignore", invalid="ignore")
def compute_diagnostics(
    block: Block, family: Family, fitted: Fitted, request: DiagnosticsRequest
) -> dict[str, Array]:
    """Evaluate the curves and the coefficients of one method at one size.

    Parameters
    ----------
    block
        The seeds.
    family, fitted
        The family and its fits.
    request
        What to keep.

    Returns
    -------
    dict[str, Array]
        With one feature, "curves", (settings, points, seeds). For a family with coefficients,
        "squared_norms", (settings, seeds), and the first seed's "coefficients", (settings, terms,
        1).
    """
    source, seeds = block.plan.source, slice(request.seed_count)
    diagnostics: dict[str, Array] = {}
    if request.seed_count and family.coefficient_labels:
        by_setting = fitted.get_coefficients()
        diagnostics["squared_norms"] = np.array([np.square(w[:, seeds]).sum(0) for w in by_setting])
        if request.has_first_seed:
            padded = np.full((len(by_setting), len(family.coefficient_labels.names), 1), np.nan)
            for row, coefficients in zip(padded, by_setting, strict=True):
                row[: len(coefficients)] = coefficients[:, :1]
            diagnostics["coefficients"] = padded
    if request.seed_count and source.x.shape[1] == 1:
        x = np.tile(_get_curve_points(source, request.stride), (len(block.seeds), 1, 1))
        # Single precision suffices for drawing once y is normalised.
        offset, scale = _get_normalization(source)
        curves = (fitted.predict(x)[:, seeds] - offset) / scale
        diagnostics["curves"] = curves.swapaxes(1, 2).astype(np.float32, order="C")
    return diagnostics


def summarize_coefficients(plan: Plan, diagnostics: Diagnostics) -> dict[str, CoefficientSummary]:
    """Summarise the coefficients of each method that has any.

    Parameters
    ----------
    plan
        The scenario.
    diagnostics
        Those of every method and size.
    """
    summaries = {}
    for name, family in plan.families.items():
        if labels := family.coefficient_labels:
            by_size = [diagnostics[name, index] for index in range(len(plan.n_train))]
            norms = np.array([arrays["squared_norms"] for arrays in by_size])
            summaries[name] = CoefficientSummary(
                n_seeds=norms.shape[-1],
                terms=labels.names,
                meaning=labels.description,
                first_seed=np.array([arrays["coefficients"][..., 0] for arrays in by_size]),
                squared_norm=np.stack(_compute_band(norms), axis=-1),
            )
    return summaries


def summarize_curves(plan: Plan, diagnostics: Diagnostics) -> FittedCurves | None:
    """Summarise the curves of all cells, or return None if there are several features.

    Parameters
    ----------
    plan
        The scenario.
    diagnostics
        Those of every method and size.
    """
    source = plan.source
    if source.x.shape[1] > 1:
        return None
    parts = [
        diagnostics[name, i]["curves"] for i in range(len(plan.n_train)) for name in plan.families
    ]
    curves = np.concatenate(parts).reshape(*plan.grid.shape, *parts[0].shape[1:])
    examples = curves[..., :_EXAMPLE_COUNT].swapaxes(2, 3).astype(float)
    bands = np.stack(_compute_band(curves), axis=2).astype(float)
    first = Block(plan, range(1), source.draw(plan.seeds[:1], plan.n_train))
    training = [
        (sample.x[0, 0, rows], sample.y[0, rows])
        for n, sample in first.training.items()
        for rows in [get_subsample_slice(n, _MAX_TRAINING_POINTS)]
    ]
    data_x, data_y = (
        (source.x[:, 0], source.y) if source.data else (first.test.x[0, 0], first.test.y[0])
    )
    data_rows = get_subsample_slice(len(data_y), _MAX_DATA_POINTS)
    x = _get_curve_points(source, _select_stride(plan))
    offset, scale = _get_normalization(source)
    return FittedCurves(
        n_seeds=curves.shape[-1],
        x=x,
        data_range=list(_get_data_range(source)),
        truth=_evaluate_truth(source, x) if source.has_fixed_truth else None,
        bands=bands * scale + offset,
        examples=examples * scale + offset,
        train_x=[train_x for train_x, _ in training],
        train_y=[train_y for _, train_y in training],
        data_x=data_x[data_rows],
        data_y=data_y[data_rows],
    )


def _evaluate_truth(source: Source, x: Array) -> Array:
    """Evaluate the truth at all x or, if that fails, only strictly inside the data range."""
    low, high = _get_data_range(source)
    truth, tolerance = np.full(len(x), np.nan), (x[1] - x[0]) / 2
    for mask in (np.isfinite(x), (low + tolerance < x) & (x < high - tolerance)):
        try:
            truth[mask] = source.evaluate_truth(x[mask, None])
            break
        except InputError:
            continue
    return truth


@np.errstate(invalid="ignore")
def _compute_band(values: Array) -> list[Array]:
    """Compute the BAND_LEVELS quantiles over the last axis, sorting `values` in place."""
    values.sort()
    return [compute_sorted_quantile(values, level) for level in BAND_LEVELS]


def _select_stride(plan: Plan) -> int:
    """Select a stride that limits the total number of points of a large grid."""
    max_steps = max(36_000 // len(plan.grid), _MAX_STEPS // _STRIDES[-1])
    return next(stride for stride in _STRIDES if _MAX_STEPS // stride <= max_steps)


def _get_curve_points(source: Source, stride: int) -> Array:
    low, high = _get_data_range(source)
    return low + ((high - low) or 1) * np.linspace(-_MARGIN, 1 + _MARGIN, _MAX_STEPS + 1)[::stride]


def _get_data_range(source: Source) -> tuple[float, float]:
    return source.domain or (float(source.x.min()), float(source.x.max()))


def _get_normalization(source: Source) -> tuple[float, float]:
    return float(source.y[0]), float(np.ptp(source.y)) or 1.0
