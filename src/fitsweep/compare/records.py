"""The result of a comparison. The field names are the keys of --json, which a test pins."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from fitsweep.core.cells import AxisValue, Cell

Direction = Literal["better", "worse", "no detectable change", "not comparable"]
# In decreasing severity.
Verdict = Literal[
    "worse", "stale", "not comparable", "better", "added", "removed", "no detectable change"
]
Measure = Literal["mean", "geometric mean"]


@dataclass(frozen=True)
class RevisionInfo:
    """A revision's `name` as the user gave it, and its `commit`, or None for the workspace."""

    name: str
    commit: str | None


@dataclass(frozen=True)
class InputChange:
    """A changed setting, with its dotted `key` and values; or a file, with its path and hashes."""

    kind: Literal["settings", "data", "code"]
    key: str
    before: Any
    after: Any

    @property
    def is_added_or_removed(self) -> bool:
        return None in (self.before, self.after)


@dataclass(frozen=True)
class MseRatio:
    """The test MSE after, divided by that before, with its confidence interval; NaN if unknown."""

    verdict: Direction
    measure: Measure
    ratio: float
    low: float
    high: float

    @property
    def is_identical(self) -> bool:
        return self.low == self.high == 1


@dataclass(frozen=True)
class CellScore:
    """The test MSE of a cell in one revision.

    --json flattens `scenario` and `cell` into a key for each factor, n_train, model and each axis.
    `failed` counts the seeds on which the fit failed; if there are any, the statistics are NaN.
    """

    cell: Cell
    test_mse_mean: float
    test_mse_median: float
    test_mse_geometric_mean: float
    heavy_tail: bool
    failed: int
    scenario: dict[str, AxisValue] = field(default_factory=dict)


@dataclass(frozen=True)
class CellPair:
    """A cell of each revision, or None where one has none. `n_train` is that of the later one."""

    n_train: int
    before: CellScore | None
    after: CellScore | None
    change: MseRatio | None = None

    @property
    def scores(self) -> list[CellScore]:
        return [score for score in (self.before, self.after) if score]

    @property
    def scenario(self) -> dict[str, AxisValue]:
        return self.scores[0].scenario | self.scores[-1].scenario

    def is_regression(self, tolerance: float) -> bool:
        """Return whether the MSE rose significantly, and by more than the fraction `tolerance`."""
        change = self.change
        return change is not None and change.verdict == "worse" and change.ratio > 1 + tolerance


@dataclass(frozen=True)
class StaleReason:
    revision: str
    reason: str


@dataclass(frozen=True)
class StudyComparison:
    """The comparison of one study. The lists of cells span all its scenarios.

    Parameters
    ----------
    name, verdict
        The study, and the most severe verdict of its `tested_pairs`.
    reason
        Why it is not comparable.
    stale
        Why it is stale.
    paired, method
        Whether the test was paired by seed, and a description of the test.
    changes
        The settings, data and code that differ.
    recommended
        Each revision's recommended cell at each training size.
    shipped
        Each revision's final model at its own largest size, unless `recommended` has it.
    judged_by_shipped
        Whether `shipped` alone determines the verdict.
    regressions
        The training sizes at which a tested pair is a regression.
    cells, cells_added, cells_removed
        The cells of both revisions, or of only one.
    methods
        Each common method's best cell at each size, unless `recommended` has that method.
    """

    name: str
    verdict: Verdict
    reason: str | None = None
    stale: list[StaleReason] = field(default_factory=list)
    paired: bool | None = None
    method: str | None = None
    changes: list[InputChange] = field(default_factory=list)
    recommended: list[CellPair] = field(default_factory=list)
    shipped: CellPair | None = None
    judged_by_shipped: bool = False
    regressions: list[int] = field(default_factory=list)
    cells: list[CellPair] = field(default_factory=list)
    cells_added: list[CellScore] = field(default_factory=list)
    cells_removed: list[CellScore] = field(default_factory=list)
    methods: list[CellPair] = field(default_factory=list)

    @property
    def tested_pairs(self) -> list[CellPair]:
        """The pairs that determine the verdict, and those that one revision lacks."""
        if self.shipped is None:
            return self.recommended + self.methods
        if self.judged_by_shipped:
            return [self.shipped]
        final_scores = self.shipped.scores
        others = [p for p in self.recommended if p.change or p.scores[0] not in final_scores]
        return [*others, self.shipped, *self.methods]

    @property
    def is_unchanged(self) -> bool:
        """Whether the same settings and data gave the same results, even if the code changed."""
        pairs = self.tested_pairs + self.cells
        return (
            self.verdict == "no detectable change"
            and all(change.kind == "code" for change in self.changes)
            and all(pair.change and pair.change.is_identical for pair in pairs)
        )

    def get_new_method_name(self, method: str) -> str:
        """Return the later revision's name for a `method` of the earlier one."""
        names = ([score.cell.method for score in pair.scores] for pair in self.cells)
        return next((new for old, new in names if old == method), method)

    def split_by_scenario(self) -> list[tuple[dict[str, AxisValue], "StudyComparison"]]:
        """Return each scenario that both revisions have, with only its own cells."""
        scenarios = {str(pair.scenario): pair.scenario for pair in self.recommended if pair.change}

        def select_cells(scenario: dict[str, AxisValue]) -> dict[str, Any]:
            return {
                name: [x for x in getattr(self, name) if x.scenario.items() <= scenario.items()]
                for name in ("recommended", "methods", "cells", "cells_added", "cells_removed")
            }

        return [(each, replace(self, **select_cells(each))) for each in scenarios.values() or [{}]]


@dataclass(frozen=True)
class Comparison:
    """Two revisions, with their `studies` in decreasing severity."""

    before: RevisionInfo
    after: RevisionInfo
    tolerance: float
    studies: list[StudyComparison]

    @property
    def changed_studies(self) -> list[StudyComparison]:
        return [study for study in self.studies if not study.is_unchanged]
