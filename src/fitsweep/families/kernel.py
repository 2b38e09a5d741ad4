"""Kernel ridge regression: (K + alpha I) c = y - mean(y), on standardised features."""

from collections.abc import Iterable, Iterator, Sequence
from math import isqrt, sqrt
from typing import Literal, get_args

import numpy as np
from scipy.linalg.lapack import dormqr, dptsv, dsytrd
from scipy.spatial.distance import cdist

from fitsweep.core.arrays import Array, Sample
from fitsweep.core.cells import Axis, AxisValue, build_penalty_axis
from fitsweep.core.checks import MAX_BYTES_PER_SEED, check_alphas, check_numbers
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.families.protocol import CostEstimate, Family, Fitted
from fitsweep.sources.source import Source

KernelName = Literal["matern", "gaussian"]
# Five square matrices: the distances, the kernel, its factorization and LAPACK's workspace.
MAX_KERNEL_ROWS = isqrt(MAX_BYTES_PER_SEED // (5 * 8))
_TILE_SIZE = 1 << 15
_DISTANCE_METRICS = {"matern": "euclidean", "gaussian": "sqeuclidean"}


def evaluate_kernel(distances: Array, length: float = 1.0, kernel: KernelName = "matern") -> Array:
    """Evaluate the Matérn 3/2 or the Gaussian kernel.

    Parameters
    ----------
    distances
        Euclidean for "matern", and squared Euclidean for "gaussian".
    length
        The length scale.
    kernel
        "matern" is (1 + r) exp(-r) with r = √3 distance / length. "gaussian" is exp(-distance² / (2
        length²)).
    """
    if kernel == "gaussian":
        exponent = distances * (-0.5 / length**2)
        return np.exp(exponent, out=exponent)
    negative = distances * (-sqrt(3) / length)
    values = np.exp(negative)
    values *= np.subtract(1, negative, out=negative)
    return values


class Kernel(Family):
    """Kernel ridge regression on standardised features.

    Parameters
    ----------
    lengths
        The length scales to try, in standard deviations of the features.
    alphas
        The ridge penalties to try.
    kernel
        "matern" (3/2) or "gaussian".
    """

    name = "kernel"
    is_linear = True
    min_cached_operations = 2e7
    max_default_rows = 500

    def __init__(
        self,
        lengths: float | Iterable[float],
        alphas: float | Iterable[float],
        kernel: KernelName = "matern",
    ) -> None:
        if kernel not in get_args(KernelName):
            raise InputError(
                f"is {kernel!r}. {suggest_names(str(kernel), get_args(KernelName))}", "kernel"
            )
        self.lengths = check_numbers(lengths, "lengths", 1e-9, 1e9)
        self.alphas, self.kernel = check_alphas(alphas), kernel
        self.axes = (
            Axis("length", self.lengths, "first", 0, "the kernel's length scale, in SDs"),
            build_penalty_axis(self.alphas),
        )

    @property
    def form(self) -> dict[str, AxisValue]:
        return {"kernel": self.kernel}

    def bind_source(self, source: Source, n_train: Sequence[int]) -> Family:
        if n_train[-1] > MAX_KERNEL_ROWS:
            raise InputError(
                f"has {n_train[-1]}, at which a kernel needs {40 * n_train[-1] ** 2 / 1e9:,.1f} GB "
                f"of memory. Use at most {MAX_KERNEL_ROWS:,} rows, or a spline.",
                "n_train",
            )
        return self

    def estimate_cost(self, n_rows: int, n_test: int, n_features: int) -> CostEstimate:
        solver_cost = 2 * n_rows**3
        operation_count = len(self.lengths) * (solver_cost + 50 * n_rows * (n_rows + n_test))
        return CostEstimate(
            operation_count,
            self.setting_count * 2 * n_rows + 2 * n_test * n_features,
            int(np.clip(1e10 // operation_count, 1, 16)),
        )

    def fit(self, sample: Sample, seeds: Sequence[int]) -> Fitted:
        return _FittedKernels(self, sample)

    def score_fits(
        self, fits: Sequence[Fitted], training: Sequence[Sample], test: Sample
    ) -> tuple[Array, Array]:
        train = [fit.train_mse for fit in fits if isinstance(fit, _FittedKernels)]
        return np.stack(train), np.stack([fit.compute_mse(test) for fit in fits])


class _FittedKernels(Fitted):
    """Holds the dual coefficients c, as (lengths, alphas, seeds, rows)."""

    def __init__(self, family: Kernel, sample: Sample) -> None:
        self.family, self.metric, x = family, _DISTANCE_METRICS[family.kernel], sample.x
        self.feature_means, self.target_mean = x.mean(axis=2, keepdims=True), sample.target_mean
        # A constant feature gets an infinite SD, which removes it from the distances.
        self.feature_sds = np.where(np.ptp(x, axis=2) > 0, x.std(axis=2), np.inf)[..., None]
        self.rows = self._standardize_features(x)
        alphas = np.array(family.alphas)
        grid_shape = len(family.lengths), len(alphas), sample.n_seeds
        self.duals, residuals = np.empty((2, *grid_shape, sample.n_rows))
        singular = np.zeros(grid_shape, dtype=bool)
        for seed, rows in enumerate(self.rows):
            y, distances = sample.y[seed] - self.target_mean[seed], cdist(rows, rows, self.metric)
            for length_index, length in enumerate(family.lengths):
                gram = evaluate_kernel(distances, length, family.kernel)
                if sample.weights is None:
                    duals, singular[length_index, :, seed] = _solve_duals(gram, y, alphas)
                else:
                    # With S² the weights, (S K S + alpha I) (c / S) = S y.
                    sqrt_weights = np.sqrt(sample.weights[seed])
                    weighted = gram * sqrt_weights * sqrt_weights[:, None]
                    duals, singular[length_index, :, seed] = _solve_duals(
                        weighted, sqrt_weights * y, alphas
                    )
                    duals *= sqrt_weights
                self.duals[length_index, :, seed] = duals
                residuals[length_index, :, seed] = y - duals @ gram
        self.underdetermined = singular.reshape(family.setting_count, -1)
        self.train_mse = np.vecdot(np.square(residuals), sample.normalized_weights).reshape(
            family.setting_count, -1
        )

    def predict(self, x: Array) -> Array:
        values = np.empty((*self.duals.shape[:3], x.shape[2]))
        for seed, points, distances in self._iter_distance_tiles(x):
            for length_index, length in enumerate(self.family.lengths):
                cross_gram = evaluate_kernel(distances, length, self.family.kernel)
                values[length_index, :, seed, points] = (
                    self.duals[length_index, :, seed] @ cross_gram
                )
        values += self.target_mean[:, None]
        return values.reshape(self.family.setting_count, len(x), -1)

    def _iter_distance_tiles(self, x: Array) -> Iterator[tuple[int, slice, Array]]:
        """Yield (seed, point slice, distances from the training rows), in cache-sized tiles."""
        step = max(_TILE_SIZE // self.rows.shape[1], 16)
        for seed, points in enumerate(self._standardize_features(x)):
            for start in range(0, len(points), step):
                tile = slice(start, start + step)
                yield seed, tile, cdist(self.rows[seed], points[tile], self.metric)

    def _standardize_features(self, x: Array) -> Array:
        """Standardise `x`, and transpose it to (seeds, points, features)."""
        return np.ascontiguousarray(((x - self.feature_means) / self.feature_sds).swapaxes(1, 2))


def _solve_duals(gram: Array, y: Array, alphas: Array) -> tuple[Array, np.ndarray]:
    """Return the dual coefficients, (alphas, rows), and whether each system is singular."""
    n = len(y)
    tolerance = n * np.finfo(float).eps * gram.diagonal().max()
    if alphas[0] > 100 * tolerance and n > 1:
        return _solve_by_tridiagonal(gram, y, alphas), np.zeros(len(alphas), dtype=bool)
    eigenvalues, vectors = np.linalg.eigh(gram)
    shifted = eigenvalues + alphas[:, None]
    is_null = shifted <= 4 * tolerance
    return (y @ vectors / np.where(is_null, np.inf, shifted)) @ vectors.T, is_null.any(axis=1)


def _solve_by_tridiagonal(gram: Array, y: Array, alphas: Array) -> Array:
    """Solve c = Q (T + alpha I)⁻¹ Q' y, where K = Q T Q' and T is tridiagonal.

    Tridiagonalization costs a fifth of an eigendecomposition. Q leaves the first row unchanged.
    """
    n = len(y)
    packed, diagonal, off_diagonal, reflector_scales, _ = dsytrd(
        gram.T, lower=True, lwork=n * min(n // 32 + 1, 32)
    )
    reflectors = np.asfortranarray(packed[1:, :-1])

    def apply_q(transpose_flag: str, columns: Array) -> Array:
        arguments = reflectors, reflector_scales, columns[1:], columns.shape[1]
        trailing, _, _ = dormqr("L", transpose_flag, *arguments)
        return np.vstack([columns[:1], trailing])

    # The systems of all alphas form one block-diagonal tridiagonal system.
    stacked_off_diagonal = np.tile(np.append(off_diagonal, 0), len(alphas))[:-1]
    rotated = np.tile(apply_q("T", y[:, None]), (len(alphas), 1))
    solved = dptsv((diagonal + alphas[:, None]).ravel(), stacked_off_diagonal, rotated)[2]
    return apply_q("N", solved.reshape(len(alphas), n).T).T
