"""Validation and normalization of numeric arguments, and the size limits.

Each function raises `InputError` for an invalid value.
"""

import math
from collections.abc import Iterable
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.core.cells import normalize_value
from fitsweep.core.errors import InputError

MAX_DEGREE = 300
MAX_TERMS = 1000
MAX_ROWS = 10_000_000
MAX_SEEDS = 1_000_000
MAX_CELLS = 20_000
MAX_FITS = 200_000_000
MAX_BYTES_PER_SEED = 1_000_000_000
ALPHA_RANGE = (1e-100, 1e100)
# The variance of a squared error is a fourth power, and float64 overflows near 1e308.
MAX_DECIMAL_EXPONENT = 60


def check_degrees(values: Any, key: str = "degrees") -> tuple[int, ...]:
    """Return sorted, unique polynomial degrees.

    Parameters
    ----------
    values : int or iterable of int
        Degrees from 0 to `MAX_DEGREE`.
    key : str
        The setting's name in error messages.
    """
    return check_integers(values, key, 0, MAX_DEGREE)


def check_n_train(values: Any, key: str = "n_train") -> tuple[int, ...]:
    """Return sorted, unique training set sizes.

    Parameters
    ----------
    values : int or iterable of int
        Row counts from 1 to `MAX_ROWS`.
    key : str
        The setting's name in error messages.
    """
    return check_integers(values, key, 1, MAX_ROWS)


def check_alphas(values: Any, key: str = "alphas") -> tuple[float, ...]:
    """Return sorted, unique regularization strengths.

    Parameters
    ----------
    values : float or iterable of float
        Each is 0 or within `ALPHA_RANGE`.
    key : str
        The setting's name in error messages.
    """
    alphas = check_list(values, key)
    low, high = ALPHA_RANGE
    for alpha in alphas:
        if not _is_number(alpha) or not (alpha == 0 or low <= alpha <= high):
            raise InputError(
                f"has {_format_value(alpha)}. Use 0 for no penalty, or a positive number "
                f"({low:g} to {high:g}).",
                key,
            )
    return check_numbers(alphas, key, 0, high)


def check_seeds(seeds: Any) -> tuple[int, ...]:
    """Return the seed numbers, in the given order.

    Parameters
    ----------
    seeds : int or iterable of int
        A count, which selects `range(seeds)`, or distinct seed numbers.
    """
    if isinstance(seeds := _to_python_scalar(seeds), str) or not isinstance(seeds, Iterable):
        return tuple(range(check_integer(seeds, "seeds", 1, MAX_SEEDS)))
    numbers = tuple(
        check_integer(seed, "seeds", 0, 2**62) for seed in check_list(seeds, "seeds", MAX_SEEDS)
    )
    if len(set(numbers)) < len(numbers):
        raise InputError(
            "repeats a number, which would count a trial twice. List each once.", "seeds"
        )
    return numbers


def check_integers(values: Any, key: str, low: int, high: int) -> tuple[int, ...]:
    """Return sorted, unique integers.

    Parameters
    ----------
    values : int or iterable of int
        The values to validate.
    key : str
        The setting's name in error messages.
    low, high : int
        Inclusive bounds.
    """
    integers = {check_integer(value, key, low, high) for value in check_list(values, key)}
    return tuple(sorted(integers))


def check_numbers(values: Any, key: str, low: float, high: float) -> tuple[float, ...]:
    """Return sorted floats, keeping the first of any that differ only by rounding error.

    Parameters
    ----------
    values : float or iterable of float
        The values to validate.
    key : str
        The setting's name in error messages.
    low, high : float
        Inclusive bounds.
    """
    # Adding 0.0 converts -0.0 to 0.0.
    numbers = [check_number(value, key, low, high) + 0.0 for value in check_list(values, key)]
    return tuple(sorted({normalize_value(value): value for value in reversed(numbers)}.values()))


def check_integer(value: Any, key: str, low: int, high: int) -> int:
    """Return a value as an int.

    Parameters
    ----------
    value : int or float
        A number without a fractional part.
    key : str
        The setting's name in error messages.
    low, high : int
        Inclusive bounds.
    """
    value = _to_python_scalar(value)
    if not _is_number(value) or not low <= value <= high or value != int(value):
        raise InputError(f"has {_format_value(value)}. Use an integer from {low} to {high:,}.", key)
    return int(value)


def check_number(value: Any, key: str, low: float, high: float) -> float:
    """Return a value as a float.

    Parameters
    ----------
    value : float
        The value to validate.
    key : str
        The setting's name in error messages.
    low, high : float
        Inclusive bounds.
    """
    if not _is_number(value := _to_python_scalar(value)) or not low <= value <= high:
        raise InputError(f"has {_format_value(value)}. Use a number from {low:g} to {high:g}.", key)
    return float(value)


def check_finite_range(values: Array, name: str) -> None:
    """Require finite values whose maximum magnitude is within `MAX_DECIMAL_EXPONENT`.

    Parameters
    ----------
    values : ndarray of shape (row_count,)
        One feature, or the target.
    name : str
        The column's description in error messages.
    """
    max_magnitude = float(np.abs(values).max())
    if not math.isfinite(max_magnitude):
        index = int(np.argmin(np.isfinite(values)))
        raise InputError(
            f"{name} has {values[index]} at index {index}. Drop that row or impute the value."
        )
    if max_magnitude and abs(math.log10(max_magnitude)) > MAX_DECIMAL_EXPONENT:
        raise InputError(
            f"{name} reaches {max_magnitude:g}, outside the supported 1e-{MAX_DECIMAL_EXPONENT} "
            f"to 1e{MAX_DECIMAL_EXPONENT}. Convert it to other units."
        )


def check_list(values: Any, key: str, limit: int = MAX_CELLS) -> list[Any]:
    """Return a non-empty list.

    Parameters
    ----------
    values : object
        An iterable. A scalar or a string becomes a list of one item.
    key : str
        The setting's name in error messages.
    limit : int
        The maximum length.
    """
    if isinstance(values := _to_python_scalar(values), str) or not isinstance(values, Iterable):
        return [values]
    items = list(map(_to_python_scalar, islice(values, limit + 1)))
    if not items:
        raise InputError("is an empty list. Give at least one value.", key)
    if len(items) > limit:
        raise InputError(f"has more than {limit:,} values, the limit. Give fewer.", key)
    return items


def _to_python_scalar(value: Any) -> Any:
    """Unwrap a numpy scalar or a 0-dimensional array. Any other value is unchanged."""
    return value.item() if getattr(value, "shape", None) == () else value


def _is_number(value: Any) -> bool:
    """Accept NaN too: it fails the comparison with a bound that follows."""
    return isinstance(value, Real) and not isinstance(value, bool)


def _format_value(value: Any) -> str:
    return str(value) if isinstance(value, Real) else repr(value)
