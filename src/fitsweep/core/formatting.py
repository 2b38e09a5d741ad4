"""Formatting of numbers and lists for messages, figures and pages."""

import math
from collections.abc import Sequence
from numbers import Integral

P_VALUE_UNDERFLOW = "< 1e-300"
_MAX_LISTED_SIZES = 4


def format_number(value: float | None, digits: int = 4) -> str:
    """Format a number for display.

    Parameters
    ----------
    value : float or None
        The number. None and NaN give "not available", and infinity gives "overflow".
    digits : int
        Significant digits. An integer is never rounded.
    """
    if value is None or math.isnan(value):
        return "not available"
    if math.isinf(value):
        return "overflow"
    if isinstance(value, Integral):
        return str(value)
    if 10**digits - 0.5 <= abs(value) < 1e6:
        return f"{value:.0f}"
    mantissa, _, exponent = f"{value:z.{digits}g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def format_p_value(p_value: float | None) -> str:
    """Format a test's result, such as "p = 0.031".

    Parameters
    ----------
    p_value : float or None
        A value of 0 has underflowed, and is given as a bound.
    """
    return f"p {P_VALUE_UNDERFLOW}" if p_value == 0 else f"p = {format_number(p_value, 2)}"


def format_interval(low: float, high: float) -> str:
    """Format an interval with the minimum of 3 to 8 digits that distinguishes its bounds.

    Parameters
    ----------
    low, high : float
        The bounds.
    """
    digits = next((d for d in range(3, 9) if format_number(low, d) != format_number(high, d)), 3)
    return f"{format_number(low, digits)} to {format_number(high, digits)}"


def format_percent(fraction: float) -> str:
    """Format a percentage with 2 significant digits, or with 4 above 99%.

    Parameters
    ----------
    fraction : float
        The value, where 1 is 100%.
    """
    return f"{format_number(100.0 * fraction, 4 if fraction > 0.99 else 2)}%"


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun, such as "1 row" or "1,200 rows".

    Parameters
    ----------
    count : int
        The number of items.
    noun : str
        A singular noun whose plural adds "s".
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: Sequence[str]) -> str:
    """Join items as "a, b and c".

    Parameters
    ----------
    items : sequence of str
        The items, in order.
    """
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_sizes(sizes: Sequence[int]) -> str:
    """Format training sizes as "N = 10 and 25", or many of them as a count and a range.

    Parameters
    ----------
    sizes : sequence of int
        The sizes, in ascending order.
    """
    if len(sizes) > _MAX_LISTED_SIZES:
        return f"{len(sizes)} sizes from N = {sizes[0]:,} to {sizes[-1]:,}"
    return f"N = {format_list([f'{size:,}' for size in sizes])}"
