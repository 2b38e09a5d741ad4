"""Matching of the scenarios, methods and cells of two revisions of a study."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fitsweep.compare.changes import get_source_arguments
from fitsweep.compare.results import ScenarioResults
from fitsweep.core.cells import Cell, Grid, normalize_value


def match_scenarios(
    before: Sequence[ScenarioResults], after: Sequence[ScenarioResults]
) -> list[tuple[ScenarioResults | None, ScenarioResults | None]]:
    """Pair scenarios by their levels. Where a study lacks a factor, its source's value is used.

    Parameters
    ----------
    before, after
        The scenarios in the earlier and the later revision.
    """
    if len(before) == len(after) == 1:
        return [(before[0], after[0])]
    factors = sorted({name for results in (*before, *after) for name in results.scenario})

    def get_levels(results: ScenarioResults) -> tuple[str, ...]:
        arguments = get_source_arguments(results)
        return tuple(normalize_value(arguments.get(name)) for name in factors)

    old, new = ({get_levels(results): results for results in side} for side in (before, after))
    return [(old.get(levels), new.get(levels)) for levels in new | old]


def match_methods(before: Grid, after: Grid) -> dict[str, str]:
    """Map old to new method names within a family: by name or, after a rename, by form.

    Parameters
    ----------
    before, after
        The grids in the earlier and the later revision.
    """
    names: dict[str, str] = {}
    for old in before.methods:
        same_family = [new for new in after.methods if new.family == old.family]
        matches = [new for new in same_family if new.name == old.name] or [
            new
            for new in same_family
            if new.form == old.form and new.name not in (*before.method_slices, *names.values())
        ]
        if matches:
            names[old.name] = matches[0].name
    return names


def match_cells(before: Grid, after: Grid) -> dict[Cell, Cell]:
    """Map each cell of `before` to the equal cell of `after`, where there is one.

    Parameters
    ----------
    before, after
        The grids in the earlier and the later revision.
    """
    names, new_cells = match_methods(before, after), set(after.cells)
    renamed = {c: replace(c, method=names[c.method]) for c in before.cells if c.method in names}
    return {old: new for old, new in renamed.items() if new in new_cells}


def match_best_cells(
    before: ScenarioResults, after: ScenarioResults
) -> Iterator[tuple[Cell, Cell]]:
    """Yield each common method's cell of lowest mean test MSE in both revisions, at each common N.

    A method that both revisions recommend is skipped, as the recommendation already tests it.

    Parameters
    ----------
    before, after
        The scenario's results in the earlier and the later revision.
    """
    old_grid, new_grid = before.metadata.grid, after.metadata.grid
    names = {name: name for name in old_grid.method_slices if name in new_grid.method_slices}
    names |= match_methods(old_grid, new_grid)
    old_cells, new_cells = _find_best_cells(before), _find_best_cells(after)
    for n_train in sorted(before.recommended.keys() & after.recommended.keys()):
        recommended = before.recommended[n_train].method, after.recommended[n_train].method
        for old_name, new_name in names.items():
            if (old_name, new_name) != recommended:
                yield old_cells[n_train, old_name], new_cells[n_train, new_name]


def _find_best_cells(results: ScenarioResults) -> dict[tuple[int, str], Cell]:
    errors = results.grid_trials.errors
    ordered = sorted(
        errors, key=lambda cell: math.inf if errors[cell].failed else errors[cell].mean
    )
    return {(cell.n_train, cell.method): cell for cell in reversed(ordered)}
