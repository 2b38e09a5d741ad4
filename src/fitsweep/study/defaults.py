"""The default training sizes, seed count and polynomial grid of a study of a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fitsweep.families.polynomial.default_grid import build_default_grid
from fitsweep.families.polynomial.family import Polynomial
from fitsweep.families.polynomial.form import Basis, Intercept, PolynomialForm, Scale
from fitsweep.families.polynomial.terms import find_dataset_exclusions
from fitsweep.sources.table import Table
from fitsweep.study.plan import Methods, make_plan, normalize_methods

_SIZE_COUNT = 5
# In multiplications: about two seconds on one core, and the cost of drawing one row.
_MAX_OPERATIONS, _OPERATIONS_PER_ROW = 1.2e10, 200


def build_default_polynomial(
    table: Table,
    degrees: Any = None,
    alphas: Any = None,
    scale: Scale | None = None,
    intercept: Intercept = "free",
    basis: Basis = "monomial",
) -> Polynomial:
    """Build a polynomial family whose grid depends on the size of the table.

    Parameters
    ----------
    table
        The source.
    degrees, alphas
        The user's values, or None for the default.
    scale, intercept, basis
        As in `Polynomial`.
    """
    form = PolynomialForm(scale or "minmax", intercept, basis)
    grid = build_default_grid(
        table.x, find_dataset_exclusions(table.data), form, degrees, alphas, for_study=True
    )
    return Polynomial(grid.degrees, grid.alphas, form.scale, intercept, basis)


def select_train_sizes(table: Table, model: Methods, seeds: Sequence[int]) -> list[int]:
    """Select geometrically spaced round sizes, up to the largest that every seed can supply.

    Parameters
    ----------
    table
        The source.
    model
        The methods, which can limit the largest size.
    seeds
        The seed numbers.
    """
    table.check_can_draw(seeds, 1)
    max_size = min(
        table.splitter.compute_max_train_size(seeds),
        *(family.max_default_rows for family in normalize_methods(model).values()),
    )
    min_size = max(min(max(10, 2 * table.x.shape[1]), max_size // 2), max_size // 1000, 1)
    sizes = {
        int(float(f"{size:.2g}")) for size in np.geomspace(min_size, max_size, _SIZE_COUNT)[:-1]
    }
    return sorted({size for size in sizes if size < max_size} | {max_size})


def select_seed_count(table: Table, model: Methods) -> int:
    """Select 1000 seeds, or fewer if they would take more than about two seconds.

    Parameters
    ----------
    table
        The source.
    model
        The methods.
    """
    plan = make_plan(table, model, select_train_sizes(table, model, [0]), 1)
    per_seed = plan.cost.operation_count + _OPERATIONS_PER_ROW * len(table.y)
    return next((n for n in (1000, 500, 200, 100, 50) if n * per_seed <= _MAX_OPERATIONS), 20)
