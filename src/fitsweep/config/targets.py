"""Validation and instantiation of `_target_` nodes, which name a function or an estimator."""

import json
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import AfterValidator

from fitsweep.config.schema import MISSING_VALUE_MESSAGE
from fitsweep.core.errors import InputError
from fitsweep.storage import layout

_TARGET_HINT = "For f in conf/my_code.py, write my_code.f"


def check_target(node: dict[str, Any]) -> dict[str, Any]:
    """Check that `node` has a `_target_`, and encode its arguments.

    Parameters
    ----------
    node
        A mapping of `_target_` and its arguments.
    """
    if not node.get("_target_"):
        raise InputError(MISSING_VALUE_MESSAGE, "_target_")
    return encode_arguments(node)


def encode_arguments(node: dict[str, Any]) -> dict[str, Any]:
    """Return `node` in a form that JSON preserves, and that `instantiate_target` restores.

    Parameters
    ----------
    node
        A mapping of `_target_` and its arguments.
    """
    for key, value in node.items():
        try:
            json.dumps(value, allow_nan=False)
        except ValueError as error:
            raise InputError(
                f"has {value!r}, which cannot be stored. Use a finite number.", key
            ) from error
    return _encode_non_string_keys(node)


Target = Annotated[dict[str, Any], AfterValidator(check_target)]


def instantiate_target(node: dict[str, Any], key: str) -> Any:
    """Instantiate `node` and its nested targets with Hydra. Errors are reported under `key`.

    Parameters
    ----------
    node
        A mapping of `_target_` and its arguments.
    key
        The dotted key of `node`.
    """
    from hydra.utils import instantiate

    from fitsweep.config.interpolation import map_interpolations

    # The strings are already resolved, and `instantiate` would interpolate even escaped ones.
    protected = map_interpolations(
        lambda _, text: {"_target_": "urllib.parse.unquote", "_args_": [quote(text)]}, node
    )
    try:
        with layout.allow_project_imports():
            return instantiate(protected, _convert_="all")
    except Exception as error:
        cause = error
        while isinstance(cause.__cause__, Exception):
            cause = cause.__cause__
        hint = "Correct the keys beside it" if isinstance(cause, TypeError) else _TARGET_HINT
        raise InputError(
            f"is {node.get('_target_')!r}, which could not be loaded "
            f"({type(cause).__name__}: {cause}). {hint}.",
            key,
        ) from error


def instantiate_function(node: dict[str, Any], key: str) -> Any:
    """Return the function that `node` names, with its other keys bound as keyword arguments.

    Parameters
    ----------
    node
        A mapping of `_target_` and its arguments.
    key
        The dotted key of `node`.
    """
    return instantiate_target({"_partial_": True, **node}, f"{key}._target_")


def _encode_non_string_keys(value: Any) -> Any:
    """Rewrite a mapping such as {1: 50} as a call of `dict`, since JSON's keys are strings."""
    if isinstance(value, list):
        return list(map(_encode_non_string_keys, value))
    if not isinstance(value, dict):
        return value
    pairs = [[key, _encode_non_string_keys(item)] for key, item in value.items()]
    if all(isinstance(key, str) for key in value):
        return dict(pairs)
    return {"_target_": "builtins.dict", "_args_": [pairs]}
