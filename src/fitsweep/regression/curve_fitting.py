"""The steps of `fit_table` that differ for a specified curve, which is fitted by the textbook."""

from dataclasses import replace

import numpy as np

from fitsweep.core.arrays import Indices
from fitsweep.core.errors import InputError
from fitsweep.curves.specification import CurveSpecification, ResolvedCurve
from fitsweep.regression.candidates.curve import CurveCandidate, CurveCandidateFit
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.cross_validation import select_scheme
from fitsweep.regression.intervals import ResidualDistribution
from fitsweep.regression.noise import fit_weight_function
from fitsweep.regression.preprocessing.outliers import find_outliers
from fitsweep.tables.dataset import Dataset

# The outlier search costs far more than the fit, so with more groups it runs only on request.
_MAX_SCREENED_GROUPS = 200


def resolve_specification(specification: CurveSpecification, data: Dataset) -> ResolvedCurve:
    """Resolve a curve against the columns of `data`, whose last is `by`, if that is given."""
    for feature in data.features:
        if feature.kind == "text" and not feature.is_coded:
            raise InputError(
                f"needs numeric features, but {feature.name!r} is text. Leave it out, or fit a "
                "curve for each of its labels with by.",
                "curve",
            )
    if data.times is not None:
        raise InputError("is for forecasts, which a curve is not. Make it a feature.", "time")
    curve = specification.resolve_columns(data.column_names)
    model = curve.problem.model
    if not model.named and data.outcome.name in model.parameters:
        raise InputError(
            f"{model.text!r} has {data.outcome.name!r}, which is the target. Give only the "
            "right-hand side, in the features and parameters.",
            "curve",
        )
    return curve


def find_curve_outliers(data: Dataset, config: ModelConfig) -> Indices:
    """Find the outliers of `data`, within each group if `config` has groups."""
    if config.by is None:
        return find_outliers(data)
    codes = data.x[:, -1].astype(np.int64)
    if codes.max() >= _MAX_SCREENED_GROUPS and config.outliers is None:
        return np.arange(0)
    ungrouped = replace(data, x=data.x[:, :-1], features=data.features[:-1])
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return np.concatenate(
        [rows[find_outliers(ungrouped.take_rows(rows))] for rows in groups if len(rows)]
    )


def fit_specified_curve(data: Dataset, config: ModelConfig) -> CurveCandidateFit:
    """Fit `config.curve`. The result's `data` lacks the groups that could not be fitted."""
    options = config.start, config.fix, config.bounds, config.by, config.shared
    curve = resolve_specification(CurveSpecification(str(config.curve), *options), data)
    candidate = CurveCandidate(curve)
    solution = candidate.solve_dataset(data)
    if solution.failures:
        data = data.take_rows(np.isin(curve.get_group_codes(data.x), solution.groups))
    fit = candidate.cross_validate_linearized(data, select_scheme(data), solution)

    dof, group_table = solution.total_dof, None
    if curve.has_groups:
        group_table = np.zeros((2, len(data.features[-1].levels)))
        sds = np.sqrt(np.nan_to_num(solution.residual_variance))
        group_table[:, solution.groups] = sds, solution.residual_dof
    distribution = ResidualDistribution(
        float(np.sqrt(solution.total_rss / dof)) if dof > 0 else None,
        dof,
        weight_function=fit_weight_function(data, fit.predictor),
        by_group=group_table,
    )
    return replace(fit, residual_distribution=distribution)
