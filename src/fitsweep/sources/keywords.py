"""Passing factors and setup values to the user's functions, by the names in their signatures."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from fitsweep.core.errors import InputError


class KeywordFunction:
    """A function that receives, of all available keywords, only those that its signature names.

    Parameters
    ----------
    function
        The user's function.
    positional_count
        The number of leading parameters that are passed by position.
    key
        The name of the function in error messages.

    Attributes
    ----------
    names
        The parameters that can be passed by keyword.
    required
        Those of `names` that have no default.
    """

    def __init__(self, function: Callable[..., Any], positional_count: int, key: str) -> None:
        if not callable(function):
            raise InputError(f"is {function!r}. Give a function.", key)
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # some built-in functions have no signature
            parameters = []
        named = [
            parameter
            for index, parameter in enumerate(parameters)
            if parameter.kind is parameter.KEYWORD_ONLY
            or (parameter.kind is parameter.POSITIONAL_OR_KEYWORD and index >= positional_count)
        ]
        self.function, self.key = function, key
        self.names = [parameter.name for parameter in named]
        self.required = [item.name for item in named if item.default is item.empty]

    def __call__(self, *arguments: Any, keywords: Mapping[str, Any]) -> Any:
        selected = {name: keywords[name] for name in self.names if name in keywords}
        return self.function(*arguments, **selected)

    def check_arguments(self, available: Collection[str]) -> None:
        """Raise MissingArgumentError if a required parameter would receive no value.

        Parameters
        ----------
        available
            The names of the keywords that will be offered.
        """
        for name in self.required:
            if name not in available:
                raise MissingArgumentError(
                    f"has the parameter {name!r}, which has no value. List it under factors, "
                    "return it from setup, or give it a default.",
                    self.key,
                )


class MissingArgumentError(InputError):
    """A required parameter is neither a factor nor a setup value."""
