"""The decomposition of the expected test MSE into squared bias, variance and noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from numpy.polynomial import legendre

from fitsweep.core.arrays import Array, Indices, Sample, get_subsample_slice
from fitsweep.core.compiled import compile_strict_kernel
from fitsweep.families.protocol import Family, Fitted
from fitsweep.sources.source import Source
from fitsweep.study.blocks import Block
from fitsweep.study.plan import Plan
from fitsweep.study.scores import Scores

_MAX_TABLE_POINTS = 512
_PANEL_COUNT, _NODES_PER_PANEL = 64, 4
_MAX_CHUNK_VALUES = 1 << 22


@dataclass(frozen=True)
class PredictionMoments:
    """The first two moments, over seeds, of the predictions at fixed evaluation points.

    Parameters
    ----------
    count
        (points,), the number of seeds that predicted each point.
    mean
        (settings, points).
    squared_deviations
        (settings, points), the sum of squared deviations from `mean`.
    """

    count: Array
    mean: Array
    squared_deviations: Array

    def __add__(self, other: "PredictionMoments") -> "PredictionMoments":
        """Pool two disjoint sets of seeds, by the update of Chan, Golub and LeVeque."""
        count = self.count + other.count
        weight = other.count / np.maximum(count, 1)
        with np.errstate(over="ignore", invalid="ignore"):
            delta = other.mean - self.mean
            within = self.squared_deviations + other.squared_deviations
            between = np.square(delta) * self.count * weight
            return PredictionMoments(count, self.mean + delta * weight, within + between)

    @property
    def variance(self) -> Array:
        return self.squared_deviations / np.where(self.count > 1, self.count - 1, np.nan)


def compute_moments(
    block: Block, family: Family, fitted: Fitted, sample: Sample
) -> list[PredictionMoments]:
    """Compute the moments of one method's predictions at one size.

    Parameters
    ----------
    block
        The seeds.
    family, fitted, sample
        The family, its fits and their training rows.

    Returns
    -------
    list[PredictionMoments]
        The moments of the fits, then for a linear family those of fits to noise-free targets. With
        a setup there are none, since each seed estimates a different function.
    """
    source = block.plan.source
    if source.has_setup:
        return []
    if source.data:
        return [_compute_test_row_moments(source.data.x, block.draw["test_rows"], fitted)]
    fits = [fitted]
    if family.is_linear and source.has_fixed_truth:
        fits.append(family.fit(remove_noise(source, sample), block.seeds))
    x, _ = _get_quadrature(source, family)
    return [_compute_point_moments(x, fit, family.setting_count, sample.n_seeds) for fit in fits]


def merge_moments(
    first: Sequence[PredictionMoments], second: Sequence[PredictionMoments]
) -> list[PredictionMoments]:
    """Pool two results of `compute_moments`.

    Parameters
    ----------
    first, second
        The moments of disjoint sets of seeds.
    """
    return [a + b for a, b in zip(first, second, strict=True)]


def remove_noise(source: Source, sample: Sample) -> Sample:
    """Replace a sample's y by the true function.

    Parameters
    ----------
    source
        A source with a fixed truth.
    sample
        Its rows.
    """
    rows = sample.x.swapaxes(1, 2).reshape(sample.y.size, -1)
    return replace(sample, y=source.evaluate_truth(rows).reshape(sample.y.shape))


def compute_noise_sd(source: Source, scores: Scores) -> float | None:
    """Return the source's exact noise SD, or else estimate it from the test rows of all trials.

    These are the rows of the test MSE, which therefore equals noise² + the excess MSE.

    Parameters
    ----------
    source, scores
        Those of one scenario. Without a true function, the result is None.
    """
    return float(np.sqrt(scores.noise_mse.mean())) if source.is_noise_estimated else source.noise


@np.errstate(over="ignore", invalid="ignore")
def decompose_error(
    plan: Plan, moments: Mapping[tuple[str, int], Sequence[PredictionMoments]], scores: Scores
) -> pd.DataFrame:
    """Build the table of bias2, variance, noise and bias2_plus_noise, with a row for each cell.

    Parameters
    ----------
    plan
        The scenario.
    moments
        For each method name and size index, the moments over all seeds.
    scores
        The scores of every trial.
    """
    source, test_mse = plan.source, scores.test_mse
    bias2, variance, noise = np.full((3, *plan.grid.shape), np.nan)
    for (name, size_index), method_moments in moments.items():
        if not method_moments:
            continue
        family, fitted = plan.families[name], method_moments[0]
        cells = size_index, plan.grid.method_slices[name]
        if source.data:
            counts = fitted.count[is_usable := fitted.count > 1]
            variance[cells] = fitted.variance[:, is_usable] @ counts / counts.sum()
        else:
            variance[cells] = fitted.variance @ _get_quadrature(source, family)[1]
        if source.has_fixed_truth:
            bias2[cells] = _compute_squared_bias(source, family, method_moments[-1])
    if (noise_sd := compute_noise_sd(source, scores)) is None:
        # Without a true function, only the sum of bias and noise is identifiable.
        remainder = test_mse.mean(axis=2) - variance
        remainder[remainder < 0] = np.nan
    else:
        noise[:] = noise_sd**2
        remainder = bias2 + noise
    for component in (bias2, variance, remainder):
        component[np.isnan(test_mse).any(axis=2)] = np.nan
    return plan.grid.build_table(
        bias2=bias2, variance=variance, noise=noise, bias2_plus_noise=remainder
    )


def _compute_squared_bias(source: Source, family: Family, moments: PredictionMoments) -> Array:
    """Estimate the squared distance between the mean prediction and the truth.

    The Monte Carlo error of the mean adds variance / seeds, which is subtracted. A linear family
    has the same mean on noise-free targets, with a far smaller variance.
    """
    x, weights = _get_quadrature(source, family)
    target, approximation_error = source.evaluate_truth(x), 0.0
    if source.domain and family.max_degree is not None:
        # Gauss quadrature is exact only for polynomials, so the truth is split into its projection
        # on them and a remainder. Chebyshev-spaced panels resolve the oscillations at the ends.
        nodes, node_weights = _build_gauss_rule(-np.cos(np.linspace(0, np.pi, 257)), 12)
        norms = np.sqrt(2 * np.arange(family.max_degree + 1) + 1)
        basis = legendre.legvander(nodes, family.max_degree) * norms
        truth = source.evaluate_truth(_map_to_domain(source, nodes))
        projection = (node_weights * truth) @ basis
        approximation_error = float(node_weights @ np.square(truth - basis @ projection))
        target = np.asarray(legendre.legval(legendre.leggauss(len(x))[0], projection * norms))
    distance = np.square(moments.mean - target) @ weights
    monte_carlo_error = moments.variance @ weights / moments.count[0]
    return approximation_error + np.maximum(distance - monte_carlo_error, 0)


def _get_quadrature(source: Source, family: Family) -> tuple[Array, Array]:
    """Return points, (points, features), and weights that average over the distribution of x."""
    if source.domain is None:
        return source.x, np.full(len(source.x), 1 / len(source.x))
    nodes, weights = _build_standard_rule(family.max_degree)
    return _map_to_domain(source, nodes), weights


@cache
def _build_standard_rule(max_degree: int | None) -> tuple[Array, Array]:
    if max_degree is None:
        return _build_gauss_rule(np.linspace(-1, 1, _PANEL_COUNT + 1), _NODES_PER_PANEL)
    return _build_gauss_rule(np.array([-1.0, 1.0]), max_degree + 1)


def _build_gauss_rule(edges: Array, nodes_per_panel: int) -> tuple[Array, Array]:
    """Build a composite Gauss-Legendre rule on [-1, 1], with weights that sum to 1."""
    nodes, weights = legendre.leggauss(nodes_per_panel)
    half_widths = np.diff(edges)[:, None] / 2
    panel_nodes = edges[:-1, None] + half_widths + half_widths * nodes
    return panel_nodes.ravel(), (half_widths * weights).ravel() / 2


def _map_to_domain(source: Source, nodes: Array) -> Array:
    assert source.domain
    low, high = source.domain
    return low + (high - low) * (nodes[:, None] + 1) / 2


@np.errstate(over="ignore", invalid="ignore")
def _compute_point_moments(
    x: Array, fitted: Fitted, setting_count: int, seed_count: int
) -> PredictionMoments:
    mean, squared_deviations = np.empty((2, setting_count, len(x)))
    step = max(_MAX_CHUNK_VALUES // ((setting_count + x.shape[1]) * seed_count), 16)
    for start in range(0, len(x), step):
        points = slice(start, start + step)
        predictions = fitted.predict(np.tile(x[points].T, (seed_count, 1, 1)))
        mean[:, points] = predictions.mean(axis=1)
        deviations = predictions - mean[:, None, points]
        squared_deviations[:, points] = np.einsum("msp,msp->mp", deviations, deviations)
    return PredictionMoments(np.full(len(x), float(seed_count)), mean, squared_deviations)


def _compute_test_row_moments(x: Array, test_rows: Indices, fitted: Fitted) -> PredictionMoments:
    """Compute the moments at evenly spaced rows of a table, each over the seeds that test it."""
    subsample = get_subsample_slice(len(x), _MAX_TABLE_POINTS)
    points, stride = x[subsample], subsample.step
    seed_indices, columns = np.nonzero(test_rows % stride == 0)
    is_tested = np.zeros((len(test_rows), len(points)), dtype=bool)
    is_tested[seed_indices, test_rows[seed_indices, columns] // stride] = True
    seed_counts, point_counts = is_tested.sum(axis=0).astype(float), is_tested.sum(axis=1)
    # Each seed's test points are sorted first, so that few others are evaluated.
    order = np.argsort(~is_tested, axis=1, kind="stable")[:, : max(point_counts.max(), 1)].copy()
    predictions = np.ascontiguousarray(fitted.predict(points[order].swapaxes(1, 2)))
    mean, squared_deviations = _accumulate_moments(predictions, order, point_counts, seed_counts)
    return PredictionMoments(seed_counts, mean, squared_deviations)


@compile_strict_kernel
def _accumulate_moments(
    predictions: Array, point_indices: Indices, point_counts: Indices, seed_counts: Array
) -> Array:
    """Return the mean and the sum of squared deviations at each point, as (2, settings, points).

    `predictions` is (settings, seeds, columns), and `point_indices` is (seeds, columns). Only the
    first `point_counts` columns of each seed are used.
    """
    out = np.zeros((2, len(predictions), len(seed_counts)))
    for setting in range(len(predictions)):
        means, squared_deviations = out[0, setting], out[1, setting]
        for seed in range(len(point_indices)):
            for column in range(point_counts[seed]):
                means[point_indices[seed, column]] += predictions[setting, seed, column]
        for point in range(len(seed_counts)):
            means[point] /= max(seed_counts[point], 1.0)
        for seed in range(len(point_indices)):
            for column in range(point_counts[seed]):
                point = point_indices[seed, column]
                deviation = predictions[setting, seed, column] - means[point]
                squared_deviations[point] += deviation * deviation
    return out
