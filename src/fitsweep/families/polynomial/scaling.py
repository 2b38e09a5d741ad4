"""The affine scaling of each feature, fitted to the training rows."""

from dataclasses import dataclass

import numpy as np

from fitsweep.core.arrays import Array, Domain
from fitsweep.families.polynomial.form import PolynomialForm


@dataclass(frozen=True)
class Scaling:
    """The map u = (x - shift) * gain.

    Parameters
    ----------
    shift, gain
        (features, seeds). A constant feature has gain 0.
    """

    shift: Array
    gain: Array


def fit_scaling(
    x: Array, form: PolynomialForm, domain: Domain | None = None, weights: Array | None = None
) -> Scaling:
    """Fit the scaling that `form` specifies.

    Parameters
    ----------
    x
        (seeds, features, rows).
    form
        The scaling, intercept and basis.
    domain
        The range of x of a synthetic source.
    weights
        (seeds, rows). They affect means and SDs, but not ranges.
    """

    def compute_mean(values: Array) -> Array:
        row_weights = None if weights is None else np.broadcast_to(weights[:, None], x.shape)
        return np.average(values, axis=2, weights=row_weights).T

    low, high = x.min(axis=2).T, x.max(axis=2).T
    zero = np.zeros_like(low)
    if form.basis == "legendre" and domain is not None:
        low, high = zero + domain[0], zero + domain[1]
    scale = "symmetric" if form.basis == "legendre" else form.scale

    if scale == "none":
        shift, divisor = zero, zero + 1
    elif form.intercept == "none" and scale == "standard":
        shift, divisor = zero, np.sqrt(compute_mean(np.square(x)))
    elif form.intercept == "none":
        shift, divisor = zero, np.maximum(-low, high)
    elif scale == "minmax":
        shift, divisor = low, high - low
    elif scale == "symmetric":
        shift, divisor = (low + high) / 2, (high - low) / 2
    else:
        shift = compute_mean(x)
        # Rounding can give a constant feature a nonzero SD, so its range is tested instead.
        divisor = np.sqrt(compute_mean(np.square(x - shift.T[..., None]))) * (low < high)
    shift = np.where(divisor > 0, shift, low)
    return Scaling(shift, np.divide(1, divisor, out=np.zeros_like(divisor), where=divisor > 0))


def is_scaling_data_dependent(form: PolynomialForm, domain: Domain | None) -> bool:
    """Return whether the scaling changes with the training rows.

    Parameters
    ----------
    form
        The scaling, intercept and basis.
    domain
        The range of x of a synthetic source.
    """
    return domain is None if form.basis == "legendre" else form.scale != "none"
