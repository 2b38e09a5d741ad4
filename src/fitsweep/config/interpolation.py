"""OmegaConf's ${...} interpolation: resolving it, escaping it, and replaying recorded values."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fitsweep.core.errors import InputError

# The resolved values, by "dotted.key=text".
Interpolations = Mapping[str, Any]


def resolve_interpolations(values: dict[str, Any]) -> tuple[dict[str, Any], Interpolations]:
    """Return `values` with every interpolation resolved, and a record of the substitutions.

    Parameters
    ----------
    values
        The composed configuration.
    """
    config, interpolations = OmegaConf.create(values), {}
    try:
        resolved: Any = OmegaConf.to_container(config, resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(
            f"has an interpolation that cannot be resolved ({str(error).splitlines()[0]}). "
            "Correct it, or write \\${ for a literal ${.",
            str(error.full_key).partition("[")[0],
        ) from error

    def record_value(path: tuple[Any, ...], text: str) -> str:
        value = resolved
        for key in path:
            value = value[key]
        interpolations[_format_key(path, text)] = value
        return text

    map_interpolations(record_value, values)
    return resolved, interpolations


def replay_interpolations(values: dict[str, Any], recorded: Interpolations) -> dict[str, Any]:
    """Substitute the `recorded` values without calling a resolver. Other strings stay literal.

    Parameters
    ----------
    values
        The composed configuration.
    recorded
        The substitutions that `resolve_interpolations` returned.
    """
    return map_interpolations(
        lambda path, text: recorded.get(_format_key(path, text), text.replace("\\${", "${")), values
    )


def escape_interpolations(value: Any) -> Any:
    """Escape every ${ in the strings of `value`, such as a column that is named ${price}.

    Parameters
    ----------
    value
        A scalar, or nested dicts and lists.
    """
    return map_interpolations(lambda _, text: re.sub(r"(\\*)\$\{", r"\1\1\\${", text), value)


def map_interpolations(
    function: Callable[[tuple[Any, ...], str], Any], value: Any, path: tuple[Any, ...] = ()
) -> Any:
    """Replace each nested string of `value` that contains ${ by `function(path, string)`.

    Parameters
    ----------
    function
        Returns the replacement of one string.
    value
        A scalar, or nested dicts and lists.
    path
        The keys and indices that lead to `value`.
    """
    if isinstance(value, dict):
        return {k: map_interpolations(function, item, (*path, k)) for k, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_interpolations(function, item, (*path, i)) for i, item in enumerate(value)]
    return function(path, value) if isinstance(value, str) and "${" in value else value


def _format_key(path: tuple[Any, ...], text: str) -> str:
    return f"{'.'.join(map(str, path))}={text}"
