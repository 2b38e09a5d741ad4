"""The set of polynomial models that is fitted to each sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitsweep.core.arrays import Domain, Indices
from fitsweep.families.polynomial.form import PolynomialForm
from fitsweep.families.polynomial.terms import Exclusions, Terms, list_terms


@dataclass(frozen=True)
class PolynomialGrid:
    """The Cartesian product of degrees and alphas.

    Parameters
    ----------
    degrees, alphas
        In ascending order.
    form
        The scaling, intercept and basis.
    exclusions
        The exclusion group of each feature; see `terms.Exclusions`.
    domain
        The range of x of a synthetic source, on which Legendre polynomials are defined.
    """

    degrees: tuple[int, ...]
    alphas: tuple[float, ...]
    form: PolynomialForm
    exclusions: Exclusions = (None,)
    domain: Domain | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.degrees), len(self.alphas)

    @property
    def has_constant(self) -> bool:
        return self.form.intercept != "none"

    @property
    def first_penalised_term(self) -> int:
        return int(self.form.intercept == "free")

    @cached_property
    def terms(self) -> Terms:
        """The terms of the highest degree. The constant is included even if it is fixed at 0."""
        return list_terms(self.exclusions, self.degrees[-1])

    @cached_property
    def term_counts(self) -> Indices:
        """The number of terms of each degree."""
        return self.terms.count_by_degree(self.degrees)

    @cached_property
    def degree_slices(self) -> list[slice]:
        """The slice of each degree in the concatenated coefficients of all degrees."""
        ends = np.cumsum(self.term_counts)
        return [slice(end - size, end) for end, size in zip(ends, self.term_counts, strict=True)]

    @property
    def coefficient_count(self) -> int:
        """The total number of coefficients of one seed's models."""
        return len(self.alphas) * int(self.term_counts.sum())

    def estimate_fit_cost(self, n_rows: int) -> int:
        """Estimate the number of multiplications that fit every model to one sample.

        Parameters
        ----------
        n_rows
            The number of rows in the sample.
        """
        return n_rows * (len(self.terms) + 6) ** 2 + len(self.alphas) * len(self.terms) ** 3

    def compute_block_size(self, values_per_seed: int) -> int:
        """Compute a seed count, a power of two, that fills SIMD registers and fits the CPU cache.

        Parameters
        ----------
        values_per_seed
            The number of floats that the caller holds for each seed, besides the coefficients.
        """
        # With 2 to 8 seeds, the kernels vectorise well over neither seeds nor terms.
        cache_limit = max((1 << 18) // len(self.terms) ** 2, 16 if len(self.terms) < 600 else 1)
        memory_limit = max((1 << 22) // (values_per_seed + self.coefficient_count), 1)
        return 1 << (min(cache_limit, memory_limit, 256).bit_length() - 1)
