"""Polynomial least squares in exact rational arithmetic."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

Vector = tuple[Fraction, ...]
Matrix = tuple[Vector, ...]


@dataclass(frozen=True)
class RowOperation:
    """One step of Gauss-Jordan elimination.

    Parameters
    ----------
    pivot, row, factor
        If `row` is `pivot`, it is divided by `factor`. Otherwise `factor` times the pivot row is
        subtracted from it.
    result
        The matrix after this step.
    """

    pivot: int
    row: int
    factor: Fraction
    result: Matrix


def build_normal_equations(
    x: Sequence[Fraction], y: Sequence[Fraction], powers: Sequence[int]
) -> Matrix:
    """Build [X'X | X'y], where X has a column for each of the `powers` of `x`."""
    counts, y_sums = Counter(x), dict.fromkeys(x, Fraction(0))
    for point, value in zip(x, y, strict=True):
        y_sums[point] += value
    moments = [
        Fraction(sum(count * point**power for point, count in counts.items()))
        for power in range(2 * max(powers) + 1)
    ]
    return tuple(
        (
            *(moments[row_power + column_power] for column_power in powers),
            Fraction(sum(y_sum * point**row_power for point, y_sum in y_sums.items())),
        )
        for row_power in powers
    )


def reduce_rows(matrix: Matrix) -> Iterator[RowOperation]:
    """Yield each step of the Gauss-Jordan elimination of `matrix`, which is [X'X | anything].

    X'X is positive semidefinite, so a zero pivot has only zeros below it and no row is swapped.
    """
    rows = list(matrix)
    for pivot in range(len(rows)):
        if (factor := rows[pivot][pivot]) == 0:
            continue
        rows[pivot] = tuple(entry / factor for entry in rows[pivot])
        yield RowOperation(pivot, pivot, factor, tuple(rows))
        for row in range(len(rows)):
            if row != pivot:
                factor = rows[row][pivot]
                rows[row] = tuple(
                    entry - factor * pivot_entry
                    for entry, pivot_entry in zip(rows[row], rows[pivot], strict=True)
                )
                yield RowOperation(pivot, row, factor, tuple(rows))


def reduce_leading_blocks(matrix: Matrix) -> list[Matrix]:
    """Return the first k rows of `matrix` after k pivots, for k from 1 to the rank of X.

    Those rows solve the leading k by k system, so one elimination serves every lower degree.
    """
    blocks = {step.pivot: step.result[: step.pivot + 1] for step in reduce_rows(matrix)}
    return list(blocks.values())


def solve_nested_models(equations: Matrix) -> list[Vector]:
    """Solve the normal `equations` for the first column of X, the first two, and so on."""
    return [tuple(row[-1] for row in rows) for rows in reduce_leading_blocks(equations)]


def evaluate_polynomial(coefficients: Vector, x: Fraction) -> Fraction:
    """Evaluate at `x`, by Horner's method, the `coefficients` in ascending powers."""
    value = Fraction(0)
    for coefficient in reversed(coefficients):
        value = value * x + coefficient
    return value
