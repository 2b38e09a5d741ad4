"""Nonlinear regression problems with known answers, for the tests and benchmarks/curves.py."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from fitsweep.curves.data import GroupedData
from fitsweep.curves.model import resolve_curve
from fitsweep.curves.problem import CurveProblem
from fitsweep.curves.solution import solve_curve

NIST_DIRECTORY = Path(__file__).parents[2] / "shared" / "data" / "nist_nonlinear"


@dataclass(frozen=True)
class Problem:
    """A curve, its rows, and reference parameter values by name."""

    curve: str
    columns: list[str]
    x: np.ndarray
    y: np.ndarray
    parameters: dict[str, float]
    standard_errors: dict[str, float] | None = None

    def predict(self, values):
        model, _ = resolve_curve(self.curve, self.columns)
        by_name = dict(zip(self.parameters, values, strict=True))
        return model.predict(self.x, np.array([by_name[name] for name in model.parameters]))

    def compute_reference_rss(self):
        """The RSS that MINPACK reaches from the reference values."""
        start, size = np.array(list(self.parameters.values())), np.abs(self.y).max()
        result = least_squares(
            lambda shares: np.nan_to_num(
                (self.predict(shares * start) - self.y) / size, nan=1e6
            ).clip(-1e6, 1e6),
            np.ones(len(start)),
            method="lm",
        )
        return 2 * result.cost * size**2


def solve_problem(problem, weights=None, groups=None, shared=(), **constraints):
    """Fit the rows of `problem`, without its reference values."""
    model, _ = resolve_curve(problem.curve, problem.columns)
    data = GroupedData.from_rows(problem.x, problem.y, weights, groups)
    return solve_curve(CurveProblem.from_options(model, **constraints), data, shared)


def read_nist_problems(directory=NIST_DIRECTORY):
    """Read NIST's nonlinear reference sets, with their certified values."""
    problems = {}
    for name, curve in json.loads((directory / "expressions.json").read_text()).items():
        text = (directory / f"{name}.dat").read_text()
        certified = re.findall(r"^\s*(b\d+)\s*=\s*\S+\s+\S+\s+(\S+)\s+(\S+)", text, re.MULTILINE)
        table = np.loadtxt(text.splitlines()[60:])
        problems[name] = Problem(
            curve,
            ["x"] if table.shape[1] == 2 else ["x1", "x2"],
            table[:, 1:],
            np.log(table[:, 0]) if name == "Nelson" else table[:, 0],
            {parameter: float(value) for parameter, value, _ in certified},
            {parameter: float(error) for parameter, _, error in certified},
        )
    return problems


_PEAKS = "b1*exp(-b2*x) + b3*exp(-(x-b4)^2/b5^2) + b6*exp(-(x-b7)^2/b8^2)"
_CUBICS = "(b1 + b2*x + b3*x^2 + b4*x^3) / (1 + b5*x + b6*x^2 + b7*x^3)"
# Hard model forms: expression, approximate parameters, range of x, row count and noise SD.
MODEL_FORMS = {
    "inverse_root": ("b1*(1-(1+2*b2*x)^(-.5))", [636, 2.1e-4], (78, 760), 14, 0.06),
    "damped_hyperbola": ("exp(-b1*x)/(b2+b3*x)", [0.17, 0.0052, 0.012], (0.5, 6), 54, 3.2),
    "three_decays": (
        "b1*exp(-b2*x) + b3*exp(-b4*x) + b5*exp(-b6*x)",
        [0.096, 1, 0.86, 3, 1.55, 5],
        (0, 1.15),
        24,
        1e-6,
    ),
    "blended_peaks": (_PEAKS, [99, 0.011, 101, 112, 23, 74, 148, 20], (1, 250), 250, 2.3),
    "arctangent": (
        "b1 - b2*x - atan(b3/(x-b4))/pi",
        [0.2, -6.2e-6, 1200, -181],
        (-4870, -464),
        25,
        0.005,
    ),
    "cubic_ratio": (_CUBICS, [1288, 1491, 583, 75.4, 0.966, 0.398, 0.0497], (-3.07, 2.2), 37, 13.7),
    "richards": ("b1/(1+exp(b2-b3*x))^(1/b4)", [700, 5.3, 0.76, 1.28], (1, 15), 15, 28),
    "thermistor": ("b1*exp(b2/(x+b3))", [0.0056, 6181, 345], (50, 125), 16, 2.6),
    "shifted_power": ("b1*(b2+x)^(-1/b3)", [-2523, 46.7, 0.932], (7.45, 12.3), 154, 0.0019),
}


def simulate_model_form(name, rng):
    """Simulate one of MODEL_FORMS."""
    curve, values, domain, row_count, noise = MODEL_FORMS[name]
    parameters = {f"b{index}": value for index, value in enumerate(values, 1)}
    x = np.linspace(*domain, row_count)[:, None]
    truth = Problem(curve, ["x"], x, x[:, 0], parameters).predict(values)
    return Problem(curve, ["x"], x, truth + rng.normal(0, noise, row_count), parameters)


def simulate_named_curve(name, rng, max_exponent=6):
    """Simulate a named curve, with x and y in units from 10^-max_exponent to 10^max_exponent."""
    x_unit, y_unit = 10 ** rng.uniform(-max_exponent, max_exponent, 2)
    row_count, sign = rng.choice([12, 24, 48, 96]), rng.choice([-1, 1])
    x = (
        np.sort(rng.uniform(0, 10, row_count))
        if rng.random() < 0.5
        else np.linspace(0, 10, row_count)
    )
    if name in ("michaelis_menten", "logistic4", "logistic5"):
        x = (
            np.geomspace(0.01, 100, row_count)
            if rng.random() < 0.5
            else np.repeat([0, *np.geomspace(0.01, 100, 7)], 3)
        )

    def draw_log_uniform(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high)))

    size, offset, dose = (
        draw_log_uniform(0.5, 2) * y_unit,
        rng.normal() * y_unit,
        draw_log_uniform(0.1, 10) * x_unit,
    )
    rate, position = draw_log_uniform(0.15, 2) / x_unit, rng.uniform(2, 8) * x_unit
    values = {
        "michaelis_menten": [size, dose],
        "logistic4": [offset, offset + size, dose, sign * draw_log_uniform(0.5, 3)],
        "logistic5": [
            offset,
            offset + size,
            dose,
            sign * draw_log_uniform(0.7, 2.5),
            draw_log_uniform(0.4, 2.5),
        ],
        "exponential": [rng.choice([-1, 1]) * size, sign * rate / 2, offset],
        "biexponential": [
            size,
            2 * rate,
            size * draw_log_uniform(0.3, 3),
            2 * rate / draw_log_uniform(3, 20),
        ],
        "logistic": [size, sign * draw_log_uniform(0.5, 3) / x_unit, position],
        "gompertz": [size, sign * draw_log_uniform(0.4, 2) / x_unit, position],
        "power": [size / x_unit ** (exponent := sign * draw_log_uniform(0.2, 3)), exponent],
        "gaussian": [offset, sign * size, position, draw_log_uniform(0.3, 2) * x_unit],
        "sinusoid": [
            offset,
            size,
            10 / draw_log_uniform(1, row_count / 5) * x_unit,
            rng.uniform(-3, 3),
        ],
    }[name]
    x = (x + (0.5 if name == "power" else 0))[:, None] * x_unit
    model, _ = resolve_curve(name, ["x"])
    truth = model.predict(x, np.array(values))
    y = truth + rng.normal(0, draw_log_uniform(0.005, 0.1) * np.ptp(truth), len(x))
    return Problem(name, ["x"], x, y, dict(zip(model.parameters, values, strict=True)))
