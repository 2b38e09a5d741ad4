"""The table of named curves.

Each row lists its derivatives, which the tests check against SymPy, so that the default model can
try every named curve without importing it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.curves import grids
from fitsweep.curves.grids import Grid

Values = Mapping[str, Array]


@dataclass(frozen=True)
class DerivedValue:
    """A function of the parameters that is reported with them.

    Parameters
    ----------
    expression : str
        It applies where it is positive. Of one parameter, it must be monotonic there.
    inverse : (str, str), optional
        Required for a function of several parameters: one of them, and its expression in the
        derived value and the others.
    """

    expression: str
    inverse: tuple[str, str] | None = None


@dataclass(frozen=True)
class NamedCurve:
    """A curve of one feature, `x`.

    Parameters
    ----------
    expression : str
    derivatives : mapping
        The partial derivative by each parameter, in the order that they are reported.
    start_grids : mapping
        A grid for each nonlinear parameter. Their product is screened.
    refined_count : int
        How many of the best starts are iterated.
    positive : tuple of str
        The parameters that are optimised on a log scale.
    is_dose_response : bool
        Whether `x` must not be negative.
    solver_expression : str, optional
        An equal expression that is faster to evaluate.
    canonicalize : callable, optional
        From parameter values to those that change in the conventional form of the same curve.
    ordered : (str, str), optional
        Two parameters, of which the first is the greater by definition.
    derived : mapping of DerivedValue
    """

    expression: str
    derivatives: Mapping[str, str]
    start_grids: Mapping[str, Grid]
    refined_count: int = 2
    positive: tuple[str, ...] = ()
    is_dose_response: bool = False
    solver_expression: str | None = None
    canonicalize: Callable[[Values], Values] | None = None
    ordered: tuple[str, str] | None = None
    derived: Mapping[str, DerivedValue] = field(default_factory=dict)


def _order_plateaus(values: Values) -> Values:
    top, bottom, hill = values["top"], values["bottom"], values["hill"]
    return {
        "top": np.maximum(top, bottom),
        "bottom": np.minimum(top, bottom),
        "hill": np.where(top < bottom, -hill, hill),
    }


def _order_rates(values: Values) -> Values:
    is_ordered = values["rate1"] >= values["rate2"]
    return {
        name + own: np.where(is_ordered, values[name + own], values[name + other])
        for name in ("amplitude", "rate")
        for own, other in ("12", "21")
    }


def _wrap_phase(values: Values) -> Values:
    phase = values["phase"] + np.pi * (values["amplitude"] < 0)
    wrapped = phase - 2 * np.pi * np.round(phase / (2 * np.pi))
    return {"amplitude": np.abs(values["amplitude"]), "phase": wrapped}


_LOG_RATIO4 = "(log(ec50) - log(x))"
_SHARE4 = f"(1/(1 + exp(hill*{_LOG_RATIO4})))"
_SLOPE4 = f"(bottom - top)*({_SHARE4}*(1 - {_SHARE4}))"
_LOG_RATIO5 = "(log(location) - log(x))"
_BASE5 = f"(1 + exp(hill*{_LOG_RATIO5}))"
_SHARE5 = f"exp(-asymmetry*log({_BASE5}))"
_SLOPE5 = f"(bottom - top)*{_SHARE5}*asymmetry*(1 - 1/{_BASE5})"
_EC50_FACTOR = "(2^(1/asymmetry) - 1)^(1/hill)"
_DECAY = "exp(-rate*(x - midpoint))"
_LOGISTIC_SLOPE = f"asymptote*(1/(1 + {_DECAY}))*(1 - 1/(1 + {_DECAY}))"
_GOMPERTZ_SLOPE = f"asymptote*exp(-{_DECAY})*{_DECAY}"
_PEAK = "exp(-(x - center)^2/(2*width^2))"
_ANGLE = "(2*pi*x/period + phase)"

NAMED_CURVES = {
    "michaelis_menten": NamedCurve(
        "vmax*x/(km + x)",
        {"vmax": "x/(km + x)", "km": "-vmax*x/(km + x)^2"},
        {"km": grids.build_dose_grid},
        refined_count=1,
        positive=("km",),
        is_dose_response=True,
    ),
    "logistic4": NamedCurve(
        "bottom + (top - bottom)/(1 + (ec50/x)^hill)",
        {
            "bottom": f"1 - {_SHARE4}",
            "top": _SHARE4,
            "ec50": f"{_SLOPE4}*(hill/ec50)",
            "hill": f"{_SLOPE4}*{_LOG_RATIO4}",
        },
        {"ec50": grids.build_dose_grid, "hill": grids.build_hill_grid},
        refined_count=1,
        positive=("ec50",),
        is_dose_response=True,
        solver_expression=f"bottom + (top - bottom)*{_SHARE4}",
        canonicalize=_order_plateaus,
        ordered=("top", "bottom"),
    ),
    "logistic5": NamedCurve(
        "bottom + (top - bottom)/(1 + (location/x)^hill)^asymmetry",
        {
            "bottom": f"1 - {_SHARE5}",
            "top": _SHARE5,
            "location": f"{_SLOPE5}*(hill/location)",
            "hill": f"{_SLOPE5}*{_LOG_RATIO5}",
            "asymmetry": f"(bottom - top)*{_SHARE5}*log({_BASE5})",
        },
        {
            "location": grids.build_dose_grid,
            "hill": grids.mirror_grid(grids.build_hill_grid),
            "asymmetry": grids.build_constant_grid(1.0),
        },
        refined_count=4,
        positive=("location", "asymmetry"),
        is_dose_response=True,
        solver_expression=f"bottom + (top - bottom)*{_SHARE5}",
        derived={
            "ec50": DerivedValue(f"location/{_EC50_FACTOR}", ("location", f"ec50*{_EC50_FACTOR}"))
        },
    ),
    "exponential": NamedCurve(
        "amplitude*exp(rate*x) + offset",
        {"amplitude": "exp(rate*x)", "rate": "amplitude*x*exp(rate*x)", "offset": "1"},
        {"rate": grids.mirror_grid(grids.build_rate_grid)},
        derived={
            "half_life": DerivedValue("-log(2)/rate"),
            "doubling_time": DerivedValue("log(2)/rate"),
        },
    ),
    "biexponential": NamedCurve(
        "amplitude1*exp(-rate1*x) + amplitude2*exp(-rate2*x)",
        {
            "amplitude1": "exp(-rate1*x)",
            "rate1": "-amplitude1*x*exp(-rate1*x)",
            "amplitude2": "exp(-rate2*x)",
            "rate2": "-amplitude2*x*exp(-rate2*x)",
        },
        {"rate1": grids.build_rate_grid, "rate2": grids.build_slow_rate_grid},
        refined_count=4,
        canonicalize=_order_rates,
        ordered=("rate1", "rate2"),
        derived={
            "half_life1": DerivedValue("log(2)/rate1"),
            "half_life2": DerivedValue("log(2)/rate2"),
        },
    ),
    "logistic": NamedCurve(
        f"asymptote/(1 + {_DECAY})",
        {
            "asymptote": f"1/(1 + {_DECAY})",
            "rate": f"{_LOGISTIC_SLOPE}*(x - midpoint)",
            "midpoint": f"-rate*({_LOGISTIC_SLOPE})",
        },
        {"rate": grids.build_growth_rate_grid, "midpoint": grids.build_position_grid},
    ),
    "gompertz": NamedCurve(
        f"asymptote*exp(-{_DECAY})",
        {
            "asymptote": f"exp(-{_DECAY})",
            "rate": f"{_GOMPERTZ_SLOPE}*(x - midpoint)",
            "midpoint": f"-rate*({_GOMPERTZ_SLOPE})",
        },
        {"rate": grids.build_growth_rate_grid, "midpoint": grids.build_position_grid},
    ),
    "power": NamedCurve(
        "scale*x^exponent",
        {"scale": "x^exponent", "exponent": "scale*x^exponent*log(x)"},
        {"exponent": grids.build_constant_grid(-3.0, -1.0, -0.3, 0.3, 1.0, 3.0)},
        refined_count=1,
        is_dose_response=True,
    ),
    "gaussian": NamedCurve(
        f"offset + height*{_PEAK}",
        {
            "offset": "1",
            "height": _PEAK,
            "center": f"height*{_PEAK}*(x - center)/width^2",
            "width": f"height*{_PEAK}*(x - center)^2/width^3",
        },
        {"center": grids.build_peak_grid, "width": grids.build_width_grid},
        refined_count=3,
        positive=("width",),
        derived={"fwhm": DerivedValue("sqrt(8*log(2))*width")},
    ),
    "sinusoid": NamedCurve(
        f"offset + amplitude*sin{_ANGLE}",
        {
            "offset": "1",
            "amplitude": f"sin{_ANGLE}",
            "period": f"-amplitude*cos{_ANGLE}*(2*pi*x)/period^2",
            "phase": f"amplitude*cos{_ANGLE}",
        },
        {
            "period": grids.build_period_grid,
            "phase": grids.build_constant_grid(0.0, np.pi / 3, -np.pi / 3),
        },
        refined_count=4,
        positive=("period",),
        canonicalize=_wrap_phase,
    ),
}
