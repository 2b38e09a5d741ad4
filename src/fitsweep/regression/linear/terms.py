"""The basis functions of a ridge model: linear terms, products, P-splines and radial kernels."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import sqrt
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeInt

from fitsweep.core.arrays import CHUNK_SIZE, Array
from fitsweep.families.kernel import evaluate_kernel
from fitsweep.families.spline.basis import build_difference_matrix, evaluate_spline_basis
from fitsweep.regression.schema import FiniteArray, FiniteFloat

# The column indices of a product: (0, 0, 2) is x0² x2.
Product = tuple[NonNegativeInt, ...]
# Matérn 1/2, Matérn 3/2 and squared exponential.
RadialKernel = Literal["exponential", "matern", "gaussian"]


@dataclass(frozen=True)
class SplineTerm:
    """The nonlinear part of a cubic P-spline of one column, with even knots from low to high."""

    column: NonNegativeInt
    low: FiniteFloat
    high: FiniteFloat
    knot_count: Annotated[int, Field(ge=2, le=1000)]

    def evaluate_terms(self, z: Array) -> Array:
        """Returns (rows, knot_count)."""
        splines = evaluate_spline_basis(z[:, self.column], self.low, self.high, self.knot_count)
        return splines.T @ _invert_difference_matrix(self.knot_count)


@lru_cache
def _invert_difference_matrix(knot_count: int) -> Array:
    """Map second differences to coefficients, so that a P-spline's penalty becomes a ridge's.

    Differences of variance 1 then give a curve of mean square 1, for any `knot_count`.
    """
    mapping = np.linalg.pinv(build_difference_matrix(knot_count))
    return mapping / np.sqrt(np.square(mapping[1:-1]).sum(axis=1).mean())


@dataclass(frozen=True)
class RadialTerms:
    """A radial basis function at each inducing point.

    inducing_points : (points, len(columns)), in units of `length_scales`.
    """

    columns: tuple[NonNegativeInt, ...]
    length_scales: FiniteArray
    kernel: RadialKernel
    inducing_points: FiniteArray

    def evaluate_terms(self, z: Array) -> Array:
        """Returns (rows, points)."""
        distances = compute_distances(z[:, self.columns] / self.length_scales, self.inducing_points)
        return evaluate_radial_kernel(distances, self.kernel)


@dataclass(frozen=True)
class Basis:
    """The constant, then the linear terms, the products, the splines and the radial terms."""

    linear_columns: tuple[NonNegativeInt, ...]
    products: tuple[Product, ...] = ()
    splines: tuple[SplineTerm, ...] = ()
    radial: RadialTerms | None = None

    @cached_property
    def term_count(self) -> int:
        count = 1 + len(self.linear_columns) + len(self.products)
        count += sum(spline.knot_count for spline in self.splines)
        return count + (len(self.radial.inducing_points) if self.radial else 0)

    @property
    def chunk_row_count(self) -> int:
        """The rows whose terms fit in the CPU cache, with a kernel's temporary arrays."""
        return max(CHUNK_SIZE // (self.term_count * (4 if self.radial else 1)), 64)

    def evaluate_terms(self, z: Array) -> Array:
        """z: (rows, columns), transformed. Returns (rows, term_count)."""
        nonlinear = [spline.evaluate_terms(z) for spline in self.splines]
        nonlinear += [self.radial.evaluate_terms(z)] if self.radial else []
        constant, linear = np.ones((len(z), 1)), z[:, self.linear_columns]
        products = multiply_columns(z, self.products)
        return np.hstack([constant, linear, products, *nonlinear])


def multiply_columns(z: Array, products: tuple[Product, ...]) -> Array:
    """Returns (rows, len(products))."""
    values = [z.T[list(product)].prod(axis=0) for product in products]
    return np.reshape(values, (len(products), len(z))).T


def compute_distances(first: Array, second: Array) -> Array:
    """Compute the distances between rows by one matrix product, several times faster than cdist."""
    # |a - b|² = (a, |a|², 1) · (-2 b, 1, |b|²)
    left = np.column_stack([first, np.square(first).sum(axis=1), np.ones(len(first))])
    right = np.column_stack([-2 * second, np.ones(len(second)), np.square(second).sum(axis=1)])
    squares = left @ right.T
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def evaluate_radial_kernel(distances: Array, kernel: RadialKernel) -> Array:
    if kernel == "exponential":
        return np.exp(-distances)
    # A Gaussian soon underflows, and arithmetic on subnormal numbers is very slow.
    arguments = np.square(np.minimum(distances, 9)) if kernel == "gaussian" else distances
    return evaluate_kernel(arguments, kernel=kernel)


def differentiate_kernel(values: Array, distances: Array, kernel: RadialKernel) -> Array:
    """Compute -k'(distance) / distance from the kernel's `values`."""
    if kernel == "exponential":
        return values / np.where(distances > 1e-5, distances, np.inf)
    return values if kernel == "gaussian" else values / (1 / 3 + distances / sqrt(3))
