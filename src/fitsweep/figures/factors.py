"""The scenarios of a study as a grid, with an axis for each factor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitsweep.core.cells import Axis
from fitsweep.figures.grid_slices import CellIndex, GridSlice, ScoredGrid
from fitsweep.study.findings import Findings


@dataclass(frozen=True)
class ScenarioGrid:
    """The results of all scenarios.

    Parameters
    ----------
    scenarios
        One for each combination of levels, with the last factor changing fastest.
    """

    scenarios: Sequence[ScoredGrid]

    @classmethod
    def from_findings(cls, scenarios: Sequence[Findings]) -> "ScenarioGrid":
        return cls(list(map(ScoredGrid.from_findings, scenarios)))

    @property
    def default(self) -> ScoredGrid:
        """The scenario that figures show by default: that of each factor's last level."""
        return self.scenarios[-1]

    @cached_property
    def factors(self) -> dict[str, Axis]:
        levels = [scenario.metadata.scenario for scenario in self.scenarios]
        return {
            name: Axis(name, tuple(dict.fromkeys(row[name] for row in levels)))
            for name in levels[0]
        }

    def get_scenario(self, coordinates: Mapping[str, Any]) -> ScoredGrid:
        """Return the scenario with the levels in `coordinates`. Others default to the last."""
        index = 0
        for name, axis in self.factors.items():
            index = index * len(axis) + axis.index(coordinates.get(name, axis.values[-1]))
        return self.scenarios[index]

    def slice_along(self, factor: str, scenario: ScoredGrid, cell: CellIndex) -> "FactorSlice":
        """Return `cell` at each level of `factor`, with the other levels of `scenario`."""
        axis, levels = self.factors[factor], scenario.metadata.scenario
        scenarios = [self.get_scenario({**levels, factor: level}) for level in axis.values]
        first = scenarios[0]
        if any(other.metadata.noise != first.metadata.noise for other in scenarios):
            first = replace(first, metadata=replace(first.metadata, noise=None))
        return FactorSlice(first, axis, [cell] * len(axis), scenarios)


@dataclass(frozen=True)
class FactorSlice(GridSlice):
    """The same cell in each of `scenarios`. `scored_grid` holds what they have in common."""

    scenarios: list[ScoredGrid]

    def __getitem__(self, column: str) -> NDArray[Any]:
        return np.array([scenario[column][self.cells[0]] for scenario in self.scenarios])

    @property
    def varies_data(self) -> bool:
        return True
