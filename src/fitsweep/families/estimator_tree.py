"""Inspecting and configuring a scikit-learn estimator together with all its nested components."""

import inspect
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fitsweep.core.cells import format_label
from fitsweep.core.errors import InputError

_SEARCH_PARAMETERS = ("param_grid", "param_distributions")


def iter_components(value: Any) -> Iterator[Any]:
    """Yield the estimators and splitters in a value, parents first.

    Unlike `get_params(deep=True)`, this also finds those in containers, such as a `param_grid`.

    Parameters
    ----------
    value
        An estimator, or a parameter value.
    """
    for component in _iter_outermost(value):
        yield component
        if isinstance(component, BaseEstimator):
            yield from iter_components(component.get_params(deep=False))


def check_regressor(estimator: Any) -> None:
    """Raise InputError for anything but an instance of a regressor.

    Parameters
    ----------
    estimator
        The user's value.
    """
    if not isinstance(estimator, BaseEstimator):
        raise InputError(
            f"is {estimator!r}. Give an instance of a scikit-learn regressor, such as Lasso().",
            "estimator",
        )
    if not is_regressor(estimator):
        raise InputError(
            f"is {format_label(estimator)}, which is not a regressor. Studies score squared "
            "errors: use the corresponding Regressor class, or one with RegressorMixin.",
            "estimator",
        )


def convert_lists_to_tuples(estimator: Any) -> None:
    """Convert each list parameter whose default is a tuple, in place. YAML has no tuples.

    Parameters
    ----------
    estimator
        The estimator to modify.
    """
    for component in _list_estimators(estimator):
        parameters = inspect.signature(type(component)).parameters
        for name, value in component.get_params(deep=False).items():
            default = parameters[name].default if name in parameters else None
            if isinstance(value, list) and isinstance(default, tuple):
                component.set_params(**{name: tuple(value)})


def validate_parameters(estimator: Any) -> bool:
    """Raise InputError if a scikit-learn component has an invalid parameter. Nothing is fitted.

    Parameters
    ----------
    estimator
        The estimator to validate.

    Returns
    -------
    bool
        Whether every parameter was validated, so that fits may skip validation.
    """
    is_complete = True
    for component in _list_estimators(estimator):
        if not all(map(_is_from_sklearn, _list_estimators(component))):
            is_complete = False
            continue
        is_complete &= not any(hasattr(component, name) for name in _SEARCH_PARAMETERS)
        try:
            with warnings.catch_warnings(action="ignore"):
                # fit validates its parameters first, and then rejects these data.
                clone(component).fit(None, None)
        except Exception as error:
            # Only InvalidParameterError, which is private, inherits from both.
            if isinstance(error, ValueError) and isinstance(error, TypeError):
                raise InputError(f"has a value that cannot be used. {error}", "grid") from error
    return is_complete


def list_unseeded_components(estimator: Any) -> list[tuple[Any, int]]:
    """List (component, stream) for each component whose `random_state` is None.

    Estimators have distinct streams, from 0 with regressors first. So do splitters.

    Parameters
    ----------
    estimator
        The estimator to inspect.
    """
    unseeded = [
        part for part in iter_components(estimator) if getattr(part, "random_state", 0) is None
    ]
    estimators = [part for part in unseeded if isinstance(part, BaseEstimator)]
    estimators.sort(key=lambda part: not is_regressor(part))
    splitters = [part for part in unseeded if not isinstance(part, BaseEstimator)]
    return [
        (part, stream) for group in (estimators, splitters) for stream, part in enumerate(group)
    ]


def derive_random_state(seed: int, stream: int) -> int:
    """Derive a component's `random_state`: the seed itself for stream 0, and a hash otherwise.

    Parameters
    ----------
    seed
        The seed number of the trial.
    stream
        From `list_unseeded_components`.
    """
    if stream == 0:
        return seed % 2**32
    return int(np.random.SeedSequence(seed, spawn_key=(stream,)).generate_state(1)[0])


def selects_columns_by_name(estimator: Any) -> bool:
    """Return whether a ColumnTransformer in the estimator needs a DataFrame.

    Parameters
    ----------
    estimator
        The estimator to inspect.
    """
    for component in iter_components(estimator):
        for _, _, columns in (
            component.transformers if isinstance(component, ColumnTransformer) else ()
        ):
            keys = (
                [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns)
            )
            if any(isinstance(key, str) or callable(key) for key in keys):
                return True
    return False


def find_weight_keyword(estimator: Any) -> str | None:
    """Find the keyword of `fit` that takes sample weights to the regressor, without routing.

    Parameters
    ----------
    estimator
        The estimator to inspect.

    Returns
    -------
    str | None
        Such as "sample_weight" or "ridge__sample_weight", or None if there is none.
    """
    if isinstance(estimator, Pipeline):
        name, step = estimator.steps[-1]
        keyword = find_weight_keyword(step)
        return keyword and f"{name}__{keyword}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    parameters = inspect.signature(estimator.fit).parameters.values()
    if not _is_from_sklearn(estimator) or all(
        item.kind is not item.VAR_KEYWORD for item in parameters
    ):
        return None
    # A meta-estimator forwards its keywords, so all its regressors must accept the same one.
    children = _iter_outermost(estimator.get_params(deep=False))
    regressors = [
        part for part in children if isinstance(part, BaseEstimator) and is_regressor(part)
    ]
    keywords = set(map(find_weight_keyword, regressors))
    if not keywords or hasattr(estimator, "estimators"):  # ensembles forward only this keyword
        keywords.add("sample_weight")
    return keywords.pop() if len(keywords) == 1 else None


def complete_weight_requests(estimator: Any) -> bool:
    """Fill in the unset metadata requests for sample weights, in place, if any request is set.

    Regressors then receive the weights and transformers do not, as without routing.

    Parameters
    ----------
    estimator
        The estimator to modify. Metadata routing must be enabled.

    Returns
    -------
    bool
        Whether any component had a request, so that `fit` must use routing.
    """
    requests = [
        (component, method, request.requests["sample_weight"])
        for component in _list_estimators(estimator)
        for method in ("fit", "score")
        if not _list_estimators(component)[1:]
        and (request := getattr(component.get_metadata_routing(), method, None))
        and "sample_weight" in request.requests
    ]
    if not any(isinstance(alias, bool) for _, _, alias in requests):
        return False
    for component, method, alias in requests:
        if alias is None:
            getattr(component, f"set_{method}_request")(sample_weight=is_regressor(component))
    return True


def _iter_outermost(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_outermost(item)
    elif isinstance(value, BaseEstimator) or hasattr(value, "random_state"):
        yield value


def _list_estimators(value: Any) -> list[Any]:
    return [part for part in iter_components(value) if isinstance(part, BaseEstimator)]


def _is_from_sklearn(estimator: Any) -> bool:
    return type(estimator).__module__.startswith("sklearn.")
