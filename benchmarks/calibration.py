"""The coverage of the interval of `predict --inverse`, on simulated calibrations.

python benchmarks/calibration.py [SEEDS]
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fitsweep.core.arrays import Array
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.output.summary import fit_model
from fitsweep.tables.frames import build_dataset

UNKNOWN_COUNT = 50
LINE, PARABOLA = (ModelConfig("polynomial", (degree,), (0.0,)) for degree in (1, 2))
LINEAR_STANDARDS = np.repeat([0.0, 2, 4, 6, 8, 10], 2)
LOG_SPACED_STANDARDS = np.repeat([1.0, 2, 5, 10, 20, 50, 100, 200], 3)


@dataclass(frozen=True)
class Calibration:
    standards: Array
    signal: Callable[[Array], Array]
    sd: Callable[[Array], Array | float]
    config: ModelConfig
    weighted: bool = False


CALIBRATIONS = {
    "line, degree 1": Calibration(LINEAR_STANDARDS, lambda x: 1 + 2 * x, lambda x: 0.3, LINE),
    "line, default": Calibration(
        LINEAR_STANDARDS, lambda x: 1 + 2 * x, lambda x: 0.3, ModelConfig()
    ),
    "parabola, degree 2": Calibration(
        LINEAR_STANDARDS, lambda x: x - 0.03 * x**2, lambda x: 0.05, PARABOLA
    ),
    "5% noise, 1/x^2": Calibration(
        LOG_SPACED_STANDARDS, lambda x: 2 * x, lambda x: 0.1 * x, LINE, True
    ),
    "5% noise, default": Calibration(
        LOG_SPACED_STANDARDS, lambda x: 2 * x, lambda x: 0.1 * x, ModelConfig()
    ),
    "saturating, default": Calibration(
        LOG_SPACED_STANDARDS, lambda x: x / (60 + x), lambda x: 0.01, ModelConfig()
    ),
}


def simulate_calibration(case: Calibration, seed: int) -> pd.DataFrame:
    """Invert one simulated calibration. Each interval between standards is equally likely."""
    rng, x = np.random.default_rng(seed), case.standards
    levels = np.unique(x)
    true_x = np.interp(rng.uniform(0, len(levels) - 1, UNKNOWN_COUNT), range(len(levels)), levels)
    y, readings = (rng.normal(case.signal(points), case.sd(points)) for points in (x, true_x))
    data = build_dataset({"conc": x}, y, weights=x**-2 if case.weighted else None)
    return fit_model(data, case.config).predict_inverse(readings).assign(true_x=true_x)


def main(seed_count: int) -> None:
    rows = {}
    for name, case in CALIBRATIONS.items():
        results = pd.concat([simulate_calibration(case, seed) for seed in range(seed_count)])
        solved = results[results["solutions"] == 1]
        is_covered = solved["true_x"].between(solved["lower"], solved["upper"])
        rows[name] = {
            "solved": len(solved) / len(results),
            "coverage of the 95% interval": is_covered.mean(),
        }
    print(pd.DataFrame.from_dict(rows, orient="index").to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
