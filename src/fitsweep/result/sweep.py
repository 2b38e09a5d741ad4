"""The two ways to obtain a `Result`: running a study, and loading a stored one."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from fitsweep.core.errors import FitFailedWarning, InputError
from fitsweep.core.parallel import Workers
from fitsweep.core.progress import report_progress
from fitsweep.families.polynomial.family import Polynomial
from fitsweep.families.polynomial.form import Basis, Intercept, Scale
from fitsweep.result.plots import Result
from fitsweep.result.scenario import ComputedScenario, load_scenarios
from fitsweep.sources.source import Source
from fitsweep.study.plan import Methods, make_plans


def sweep(
    source: Source,
    degrees: int | Iterable[int] | None = None,
    alphas: float | Iterable[float] | None = None,
    n_train: int | Iterable[int] | None = None,
    seeds: int | Iterable[int] = 1000,
    workers: int | Literal["auto"] = 1,
    *,
    model: Methods = None,
    factors: Mapping[str, Any] | None = None,
    metrics: Mapping[str, Callable[..., float]] | None = None,
    scale: Scale | None = None,
    intercept: Intercept | None = None,
    basis: Basis | None = None,
    scheduler: str | None = None,
) -> Result:
    """Fit and score every cell of every scenario on every seed.

    Parameters
    ----------
    source
        The data-generating process, such as `Sine()` or `Table(X, y)`.
    degrees, alphas, scale, intercept, basis
        The arguments of `models.Polynomial`, which is the family unless `model` is given.
    n_train
        The training sizes.
    seeds
        A count, or the seed numbers.
    workers
        The number of local cores to use, or "auto".
    model
        A family of `fitsweep.models` or a scikit-learn regressor, or a dict of them by name. All
        methods share their samples.
    factors
        For any argument of the source or of its functions, the levels to try. Each combination of
        levels is a scenario.
    metrics
        Functions f(y_true, y_pred) of the test rows, by name. Each may also name `estimator`, `X`,
        `sample_weight`, a factor or a setup value.
    scheduler
        The address of a Dask scheduler to use instead of local cores.
    """
    if not isinstance(source, Source):
        raise InputError(f"is {source!r}. Give one such as fs.Sine() or fs.Table(X, y).", "source")
    form = {"scale": scale, "intercept": intercept, "basis": basis}
    arguments: dict[str, Any] = {"degrees": degrees, "alphas": alphas, **form}
    arguments = {key: value for key, value in arguments.items() if value is not None}
    if model is not None and arguments:
        raise InputError(
            "is given beside model. Give it to the family instead.", next(iter(arguments))
        )
    if model is None and degrees is None:
        raise InputError("is not given. Give it, or a family as model.", "degrees")
    if n_train is None:
        raise InputError("is not given. Give the training sizes, such as [25, 100].", "n_train")
    methods = Polynomial(**arguments) if model is None else model
    plans = make_plans(source, methods, n_train, seeds, factors, metrics)
    pool = Workers(workers, scheduler)
    with report_progress("Seeds", len(plans) * len(plans[0].seeds)) as advance:
        result = Result([ComputedScenario(plan, pool, advance) for plan in plans])
    for description in result.failures().values():
        warnings.warn(description, FitFailedWarning, stacklevel=2)
    return result


def load_result(directory: str | PathLike[str]) -> Result:
    """Open a stored study with its per-trial values, without fitting or importing the user's code.

    Parameters
    ----------
    directory
        reports/NAME of a project, or the `--out` of `fitsweep run`.
    """
    return Result(load_scenarios(Path(directory)))
