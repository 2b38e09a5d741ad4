"""The exception that reports invalid input to the user."""

from collections.abc import Iterable
from difflib import get_close_matches

_MAX_LISTED_NAMES = 20


class InputError(ValueError):
    """Invalid input. The message names the location, the value and the remedy.

    Parameters
    ----------
    problem : str
        The message, without `key`.
    key : str, optional
        The invalid setting. It starts the message, and a caller can replace it with the flag or
        the configuration key that set it.
    """

    def __init__(self, problem: str, key: str | None = None) -> None:
        super().__init__(problem, key)
        self.problem, self.key = problem, key

    def __str__(self) -> str:
        return f"{self.key} {self.problem}" if self.key else self.problem

    def prefix_key(self, section: str) -> "InputError":
        """Return this error with its key nested in a configuration section.

        Parameters
        ----------
        section : str
            The prefix: the key becomes `section.key`.
        """
        return InputError(self.problem, f"{section}.{self.key}") if self.key else self


def suggest_names(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence with the closest valid names, or with the choices if none is close.

    Parameters
    ----------
    name : str
        The unknown name.
    valid_names : iterable of str
        The names that are accepted.
    """
    choices = list(valid_names)
    by_casefold = {choice.casefold(): choice for choice in choices}
    if matches := get_close_matches(name.casefold(), by_casefold):
        return f"Did you mean {' or '.join(repr(by_casefold[match]) for match in matches)}?"
    omitted_count = len(choices) - _MAX_LISTED_NAMES
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return f"Choose from {', '.join(map(repr, choices[:_MAX_LISTED_NAMES]))}{suffix}."


class FitsweepWarning(UserWarning):
    """The base class of every warning that fitsweep raises."""


class DataWarning(FitsweepWarning):
    """A table was converted on reading: rows or columns dropped, or a new text level replaced."""


class OutlierWarning(FitsweepWarning):
    """The training rows include outliers."""


class FitFailedWarning(FitsweepWarning):
    """A model could not be fitted in some trials or groups, whose results are NaN."""
