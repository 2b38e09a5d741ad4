"""The terms of a multivariate polynomial, ordered by total degree."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate

import numpy as np

from fitsweep.core.arrays import Array, Indices
from fitsweep.tables.dataset import Dataset

# For each feature, its exclusion group or None. A term has at most one factor from each group. A
# binary feature is a group of its own, as its square is collinear with it. The indicators of one
# categorical column form one group, as their products are zero.
Exclusions = tuple[int | None, ...]


def find_exclusions(x: Array, origins: Sequence[int] | None = None) -> Exclusions:
    """Assign each binary feature to an exclusion group.

    Parameters
    ----------
    x
        (rows, features). NaN is ignored.
    origins
        The table column that each feature encodes; by default each has its own.
    """
    if x.shape[1] == 1:
        return (None,)
    low, high = np.fmin.reduce(x), np.fmax.reduce(x)
    binary_mask = (low < high) & ~((low < x) & (x < high)).any(axis=0)
    groups = range(x.shape[1]) if origins is None else origins
    return tuple(f if is_binary else None for f, is_binary in zip(groups, binary_mask, strict=True))


def find_dataset_exclusions(data: Dataset) -> Exclusions:
    """Find the exclusion groups of a table, from its observed values.

    Parameters
    ----------
    data
        The table. A binary feature stays binary although imputation adds a third value.
    """
    if [data.features[index].kind for index in data.feature_indices] == ["text"]:
        return (0,)
    return find_exclusions(data.x, data.feature_indices)


def count_terms(exclusions: Exclusions, degree: int) -> list[int]:
    """Count the terms without enumerating them.

    Parameters
    ----------
    exclusions
        The exclusion group of each feature.
    degree
        The highest degree.

    Returns
    -------
    list[int]
        For each d from 0 to `degree`, the number of terms of total degree at most d.
    """
    counts = [1] + [0] * degree
    for _ in range(exclusions.count(None)):
        counts = list(accumulate(counts))
    for group in set(exclusions) - {None}:
        group_size = exclusions.count(group)
        counts = [a + group_size * b for a, b in zip(counts, [0, *counts], strict=False)]
    return list(accumulate(counts))


@dataclass(frozen=True)
class Terms:
    """The terms of a polynomial, in the order of scikit-learn's `PolynomialFeatures`.

    Parameters
    ----------
    powers
        (terms, features), the exponents. The constant is first.
    recurrence
        (terms, 4). Each term is its parent term times one feature. The columns are that feature,
        its exponent in the parent, the index of the parent, and that of the parent's parent.
    """

    powers: Indices
    recurrence: Indices

    def __len__(self) -> int:
        return len(self.powers)

    def count_by_degree(self, degrees: Sequence[int]) -> Indices:
        """Count the terms of total degree at most d.

        Parameters
        ----------
        degrees
            The values of d.
        """
        return np.searchsorted(self.powers.sum(axis=1), degrees, side="right").astype(np.int64)

    @cached_property
    def degree(self) -> int:
        return int(self.powers[-1].sum())

    @cached_property
    def divisors(self) -> tuple[Indices, Indices]:
        """All index pairs (i, j) such that term i divides term j."""
        divides = np.ones((len(self), len(self)), dtype=bool)
        for power in self.powers.T:
            present = np.flatnonzero(power)
            divides[present] &= power[present, None] <= power
        first, second = np.nonzero(divides)
        return first, second

    @cached_property
    def divisor_factors(self) -> Indices:
        """For each of `divisors`, the triples (feature, power in term i, power in term j).

        The shape is (3, factors, divisors). Only the features of term j are listed, padded with
        features of power 0.
        """
        first, second = self.divisors
        is_absent = self.powers == 0
        factor_count = max((~is_absent).sum(axis=1).max(), 1)
        features = np.argsort(is_absent, axis=1, kind="stable")[second, :factor_count].T
        return np.stack([features, self.powers[first, features], self.powers[second, features]])


@lru_cache(maxsize=32)
def list_terms(exclusions: Exclusions, degree: int) -> Terms:
    """Enumerate the terms up to a total degree.

    Parameters
    ----------
    exclusions
        The exclusion group of each feature.
    degree
        The highest degree.
    """
    # A term is the sorted tuple of its factors: (0, 0, 2) is x0² x2.
    term_indices: dict[tuple[int, ...], int] = {(): 0}
    recurrence = [(0, 0, 0, 0)]
    parents: list[tuple[int, ...]] = [()]
    for _ in range(degree):
        children = []
        for parent in parents:
            used_groups = {exclusions[factor] for factor in parent} - {None}
            for feature in range(parent[-1] if parent else 0, len(exclusions)):
                if exclusions[feature] not in used_groups:
                    children.append((*parent, feature))
                    term_indices[children[-1]] = len(term_indices)
                    recurrence.append(
                        (
                            feature,
                            parent.count(feature),
                            term_indices[parent],
                            term_indices[parent[:-1]],
                        )
                    )
        parents = children
    powers = np.zeros((len(recurrence), len(exclusions)), dtype=np.int64)
    for term, (feature, _, parent_index, _) in enumerate(recurrence[1:], start=1):
        powers[term] = powers[parent_index]
        powers[term, feature] += 1
    return Terms(powers, np.array(recurrence, dtype=np.int64))


def format_term_names(powers: Indices, names: Sequence[str], legendre: bool = False) -> list[str]:
    """Format the terms as '1', 'x', 'x^2' and 'x*z'.

    Parameters
    ----------
    powers
        (terms, features), the exponents.
    names
        The names of the features.
    legendre
        Whether to write 'P2(x)' in place of 'x^2'.
    """

    def format_factor(name: str, power: int) -> str:
        return f"P{power}({name})" if legendre else name if power == 1 else f"{name}^{power}"

    return [
        "*".join(format_factor(n, p) for n, p in zip(names, term, strict=True) if p) or "1"
        for term in powers.tolist()
    ]
