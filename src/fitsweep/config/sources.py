"""The settings schemas of the sources, and their registry."""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Strict

from fitsweep.config.schema import StrictSettings, make_dataclass_validator, make_validator
from fitsweep.config.targets import Target, instantiate_function
from fitsweep.core.checks import MAX_ROWS, check_integer
from fitsweep.sources import diabetes, simulation, synthetic
from fitsweep.sources.source import Source
from fitsweep.sources.table import Table
from fitsweep.tables.options import Columns, ReadOptions

Number = Annotated[float, Strict()]
TestSize = Annotated[int, make_validator(lambda value: check_integer(value, "n_test", 1, MAX_ROWS))]


class SourceSettings(StrictSettings):
    kind: str
    is_table: ClassVar[bool] = False

    @abstractmethod
    def build_source(self) -> Source: ...

    @property
    def _arguments(self) -> dict[str, Any]:
        return {key: value for key, value in self if key != "kind"}


class SyntheticSettings(SourceSettings):
    noise: Number
    noise_kind: str
    n_test: TestSize

    def build_source(self) -> Source:
        # The kind is the lowercase name of the class.
        return getattr(synthetic, self.kind.title())(**self._arguments)


class PolynomialSourceSettings(SyntheticSettings):
    coefficients: tuple[float, ...]
    domain: tuple[float, ...]


class FunctionSettings(SyntheticSettings):
    function: Target
    domain: tuple[float, ...]

    def build_source(self) -> Source:
        function = instantiate_function(self.function, "function")
        return synthetic.Synthetic(**self._arguments | {"function": function})


class SimulationSettings(SourceSettings):
    draw: Target
    truth: Target | None
    setup: Target | None = None
    n_test: TestSize

    def build_source(self) -> Source:
        nodes = {"draw": self.draw, "truth": self.truth, "setup": self.setup}
        functions = {key: instantiate_function(node, key) for key, node in nodes.items() if node}
        return simulation.Simulation(**functions, n_test=self.n_test)


class FriedmanSettings(SourceSettings):
    noise: Number
    n_features: int
    n_test: TestSize

    def build_source(self) -> Source:
        return simulation.Friedman(**self._arguments)


class TableSettings(SourceSettings):
    is_table: ClassVar[bool] = True
    test_fraction: Number | None


class DiabetesSettings(TableSettings):
    def build_source(self) -> Source:
        is_glucose = self.kind == "glucose"
        load = diabetes.load_glucose_table if is_glucose else diabetes.load_diabetes_table
        return load() if self.test_fraction is None else load(self.test_fraction)


class TableFileSettings(TableSettings, Columns):  # type: ignore[misc]  # (both bases are frozen)
    """A table file. `flexible` keeps rows with missing values, and high-cardinality text columns.

    It and `curve_columns`, a curve with its `by` column, are derived from the model, and stored
    here because the samples depend on them.
    """

    path: str
    read: Annotated[ReadOptions, make_dataclass_validator(ReadOptions)] = ReadOptions()
    flexible: bool = False
    curve_columns: tuple[str, str | None] | None = None

    def build_source(self) -> Source:
        # Imported late: only configure and generate read the file.
        from fitsweep.regression.curve_table import load_curve_dataset
        from fitsweep.regression.fitting import detect_dependence
        from fitsweep.tables.loading import load_dataset

        if self.curve_columns:
            data = load_curve_dataset(Path(self.path), self, self.read, *self.curve_columns)
            return Table.from_dataset(data, self.test_fraction)
        data = load_dataset(Path(self.path), self, self.read, self.flexible)
        return Table.from_dataset(detect_dependence(data), self.test_fraction)


SOURCE_SCHEMAS: dict[str, type[SourceSettings]] = {
    "sine": SyntheticSettings,
    "runge": SyntheticSettings,
    "step": SyntheticSettings,
    "polynomial": PolynomialSourceSettings,
    "function": FunctionSettings,
    "simulation": SimulationSettings,
    "friedman": FriedmanSettings,
    "glucose": DiabetesSettings,
    "diabetes": DiabetesSettings,
    "table": TableFileSettings,
}
