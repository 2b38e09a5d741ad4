"""The migrations of model.json, each from one format version to the next."""

from dataclasses import asdict
from typing import Any

import numpy as np

from fitsweep.regression.output.description import upgrade_description
from fitsweep.regression.time_series.predictor import migrate_serial
from fitsweep.storage.versioned import Content
from fitsweep.tables.dataset import Feature

# From version 3 to version 4, at any depth of the predictor and the noise.
_RENAMED_KEYS = {
    "members": "estimators",
    "shares": "weights",
    "least": "min_target",
    "bend": "inverse_shift",
    "centre": "center",
    "spread": "scale",
    "lines": "linear_columns",
    "curves": "splines",
    "bumps": "radial",
    "lengths": "length_scales",
    "smoothness": "kernel",
    "centres": "inducing_points",
    "unevenness": "variance_function",
    "unweighted": "weight_function",
    "floor": "lower_bound",
    "logged": "is_log",
    "gappy": "incomplete_columns",
    "spreads": "sds",
}
# A version 3 level that adds nothing to a prediction or to its variance.
_ZERO_LEVEL = {"column": 0, "times": [0, 1], "levels": [0, 0], "variances": [0, 0]} | {
    "rate": 0,
    "diffusion": 0,
    "wander": 0,
}


def _migrate_version_1(old: Content) -> Content:
    """Version 1 held a homoscedastic polynomial, and read a workbook's 12% as 0.12."""
    bounds, constant = np.array(old["training_range"], float), {"offset": 0.0, "terms": []}
    no_logs: Content = {"products": [], "logged": [], "floors": [], "factor": None}
    return upgrade_description(old, [feature["name"] for feature in old["features"]]) | {
        "outcome": asdict(Feature(old["target"], "number", unit=None)),
        "inputs": [feature | {"unit": None} for feature in old["features"]],
        "fills_gaps": False,
        "gaps": {"gappy": [], "means": bounds.mean(0), "spreads": bounds.std(0), "slopes": []},
        "noise": {
            "scale": old["interval"]["sd"],
            "dof": old["interval"]["dof"],
            "unevenness": constant,
            "unweighted": constant,
            "serial": None,
        },
        "predictor": {"polynomial": {"degree": old["degree"], **old["stable_form"], **no_logs}},
    }


def _migrate_version_2(old: Content) -> Content:
    """Version 2 predicted a new level of a text feature as the first level."""
    inputs = [feature | {"averaged": False} for feature in old["inputs"]]
    return old | {"inputs": inputs, "unweighted_mse": None}


def _migrate_version_3(old: Content) -> Content:
    """Version 3 had two kinds of predictor, and kept a time series' level with the noise."""
    ((kind, fields),) = old["predictor"].items()
    if kind == "polynomial":
        predictor = {kind: fields | {"log_columns": fields["logged"]}}
    else:
        stack = _rename_keys(fields)
        # Only the first estimator has a covariance.
        roots = [stack["whitener"], *[None] * len(stack["estimators"])]
        stack["estimators"] = list(map(_migrate_estimator, stack["estimators"], roots))
        predictor = {"stack": stack}
    serial = old["noise"]["serial"]
    if fields.get("factor") and not old["noise_in_logs"]:
        # A time series kept its noise on the scale of y, even beside a trend in log y.
        serial = serial or _ZERO_LEVEL
    if serial:
        predictor = migrate_serial(serial, predictor)
    return old | {
        "imputes_missing": old["fills_gaps"],
        "time": None,
        "nests_intervals": False,
        "imputer": _rename_keys(old["gaps"]) | {"training_range": old["training_range"]},
        "noise": _rename_keys(old["noise"]),
        "predictor": predictor,
    }


def _migrate_estimator(old: Content, covariance_root: Any) -> Content:
    basis, target = old["basis"], old["target"]
    basis["splines"] = [spline | {"knot_count": spline["knots"]} for spline in basis["splines"]]
    if basis["radial"] and basis["radial"]["kernel"] == "rough":
        basis["radial"]["kernel"] = "exponential"
    ridge = {
        "feature_transform": old["scale"],
        "basis": basis,
        "target_transform": target | {"smearing_factor": target["factor"]},
        "coefficients": old["coefficients"],
        "feature_range": old["ends"],
        "target_range": target["ends"],
        "covariance_root": covariance_root,
    }
    return {"ridge": ridge}


def _rename_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {_RENAMED_KEYS.get(key, key): _rename_keys(item) for key, item in value.items()}
    return list(map(_rename_keys, value)) if isinstance(value, list) else value


MIGRATIONS = (_migrate_version_1, _migrate_version_2, _migrate_version_3)
