"""How complex a model can your data support? Exact, fast studies, and a table's best model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fitsweep import models as models
    from fitsweep.core.errors import DataWarning as DataWarning
    from fitsweep.core.errors import FitFailedWarning as FitFailedWarning
    from fitsweep.core.errors import FitsweepWarning as FitsweepWarning
    from fitsweep.core.errors import InputError as InputError
    from fitsweep.core.errors import OutlierWarning as OutlierWarning
    from fitsweep.regression.curve_estimator import CurveFit as CurveFit
    from fitsweep.regression.estimators import BestFit as BestFit
    from fitsweep.regression.estimators import PolynomialRidge as PolynomialRidge
    from fitsweep.regression.estimators import PolynomialRidgeCV as PolynomialRidgeCV
    from fitsweep.regression.output.serialization import load_model as load_model
    from fitsweep.result.plots import Result as Result
    from fitsweep.result.sweep import load_result as load_result
    from fitsweep.result.sweep import sweep as sweep
    from fitsweep.sources.simulation import Friedman as Friedman
    from fitsweep.sources.simulation import Simulation as Simulation
    from fitsweep.sources.synthetic import Polynomial as Polynomial
    from fitsweep.sources.synthetic import Runge as Runge
    from fitsweep.sources.synthetic import Sine as Sine
    from fitsweep.sources.synthetic import Step as Step
    from fitsweep.sources.synthetic import Synthetic as Synthetic
    from fitsweep.sources.table import Table as Table

__version__ = "0.4.0"

# Each name is imported when first used, so that a command pays only for what it needs.
_HOMES = {
    "InputError": "core.errors",
    "DataWarning": "core.errors",
    "FitFailedWarning": "core.errors",
    "FitsweepWarning": "core.errors",
    "OutlierWarning": "core.errors",
    "BestFit": "regression.estimators",
    "CurveFit": "regression.curve_estimator",
    "PolynomialRidge": "regression.estimators",
    "PolynomialRidgeCV": "regression.estimators",
    "load_model": "regression.output.serialization",
    "Result": "result.plots",
    "load_result": "result.sweep",
    "sweep": "result.sweep",
    "Polynomial": "sources.synthetic",
    "Runge": "sources.synthetic",
    "Sine": "sources.synthetic",
    "Step": "sources.synthetic",
    "Synthetic": "sources.synthetic",
    "Simulation": "sources.simulation",
    "Friedman": "sources.simulation",
    "Table": "sources.table",
}
__all__ = [*_HOMES, "models"]


def __getattr__(name: str) -> Any:
    if name == "models":
        return import_module("fitsweep.models")
    if name not in _HOMES:
        raise AttributeError(f"module 'fitsweep' has no attribute {name!r}")
    return getattr(import_module(f"fitsweep.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
