"""The polynomial's default rule against 5-fold cross-validation: python benchmarks/selection.py

The excess error is the test MSE minus the noise variance. A gain is the excess error of
cross-validation divided by that of a rule, for the mean and for the median over seeds. Rare
unstable fits dominate the mean and give a few problems very large gains, so the median over
problems is reported, for two sets of functions and three grids.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd

import fitsweep as fs
from fitsweep.families.polynomial.default_grid import DEFAULT_ALPHAS, MAX_DEFAULT_DEGREE

NOISE, SIZES, SEEDS = 0.1, [15, 25, 60], 500
GRIDS = {
    "default": (range(MAX_DEFAULT_DEGREE + 1), DEFAULT_ALPHAS),
    "to degree 8, 4 alphas": (range(9), [0, 1e-4, 1e-2, 1]),
    "to degree 5, 3 alphas": (range(6), [0, 1e-3, 0.1]),
}
# None of these was used to design the rule.
FUNCTIONS = {
    "cosine": lambda x: np.cos(5 * x),
    "growth": lambda x: 2 * np.exp(-np.exp(2 - 7 * x)),
    "hinge": lambda x: 2 * np.minimum(x, 0.4),
    "quintic": lambda x: 32 * (x - 0.5) ** 5,
    "rising wave": lambda x: 1.5 * x * np.sin(11 * x),
    "peak": lambda x: 13 * x * np.exp(-4 * x),
    "reciprocal": lambda x: 0.4 / (x + 0.2),
    "slope": lambda x: 0.7 * x,
    "sawtooth": lambda x: (1.5 * x) % 1,
}


def build_random_function(seed: int) -> Callable[[np.ndarray], np.ndarray]:
    """Build a random cosine series whose amplitudes decay as a power of the frequency."""
    rng = np.random.default_rng(seed)
    frequencies = np.arange(1, 13)
    amplitudes = rng.normal(size=12) / frequencies ** rng.uniform(1.5, 3)
    phases = rng.uniform(0, 2 * np.pi, 12)
    return lambda x: np.cos(np.pi * x[..., None] * frequencies + phases) @ amplitudes


def compute_gains() -> pd.DataFrame:
    """Return a row for each grid, function, size and rule."""
    functions = [("named", function) for function in FUNCTIONS.values()]
    functions += [("random", build_random_function(seed)) for seed in range(len(FUNCTIONS))]
    parts = []
    for (grid, axes), (kind, function) in product(GRIDS.items(), functions):
        result = fs.sweep(fs.Synthetic(function, noise=NOISE), *axes, SIZES, SEEDS, scale="minmax")
        audit = result.audit().set_index(["rule", "n_train"])
        excess = audit[["test_mse_mean", "test_mse_median"]] - NOISE**2
        gain = excess.rdiv(excess.loc["5-fold"], level="n_train").drop("5-fold", level="rule")
        gain = gain.set_axis(["mean", "median"], axis=1).reset_index()
        parts.append(gain.assign(grid=grid, functions=kind))
    return pd.concat(parts)


def compute_medians(table: pd.DataFrame, *by: str) -> pd.DataFrame:
    return table.groupby(list(by), sort=False)[["mean", "median"]].median().round(2)


if __name__ == "__main__":
    table = compute_gains()
    default = table[table["rule"] == "default"]
    print(
        "Gain over 5-fold cross-validation, median over problems",
        compute_medians(table, "rule"),
        sep="\n",
    )
    print(
        "",
        compute_medians(default, "grid", "functions"),
        "",
        compute_medians(default, "n_train"),
        sep="\n",
    )
