"""Random starting values for any expression, scaled by dimensional analysis.

Scaling each parameter by the powers of the features and the target that its units imply makes the
search independent of those units.
"""

from functools import lru_cache

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.curves.data import GroupedData
from fitsweep.curves.expression import Node, evaluate_expression, iterate_nodes, list_names
from fitsweep.curves.model import CurveModel
from fitsweep.curves.problem import CurveProblem

# The weight of an equation that only decides what the others leave undetermined.
_WEAK_WEIGHT = 1e-3


@lru_cache(maxsize=64)
def infer_dimensions(model: CurveModel) -> Array:
    """Express each parameter's log magnitude as a linear function of the data's.

    Terms of a sum have equal magnitudes, the argument of a transcendental function has magnitude
    1, and the curve has that of the target. These equations are solved by least squares.

    Parameters
    ----------
    model : CurveModel

    Returns
    -------
    (parameter_count, feature_count + 2)
        The exponent of each feature, that of the target, and a constant.
    """
    known_count = len(model.features) + 2
    size = known_count + len(model.parameters) + sum(1 for _ in iterate_nodes(model.tree))
    unit_vectors = iter(np.eye(size))
    magnitudes = {name: next(unit_vectors) for name in model.features}
    target, constant = next(unit_vectors), next(unit_vectors)
    magnitudes |= {name: next(unit_vectors) for name in model.parameters}
    equations = []

    def infer_magnitude(node: Node) -> Array:
        if not list_names(node):
            return constant * np.log(abs(evaluate_expression(node, {})) or 1.0)
        if node.operator == "name":
            return magnitudes[node.value]
        operands = list(map(infer_magnitude, node.operands))
        first, last = operands[0], operands[-1]
        match node.operator:
            case "+" | "-":
                equations.append(first - last)
                return first
            case "*":
                return first + last
            case "/":
                return first - last
            case "negative" | "abs":
                return first
            case "sqrt":
                return first / 2
            case "^" if not list_names(node.operands[1]):
                return first * np.clip(evaluate_expression(node.operands[1], {}), -20, 20)
            case "^":
                equations.extend([last, _WEAK_WEIGHT * first])
                return next(unit_vectors)
        equations.append(first * (_WEAK_WEIGHT if node.operator in ("log", "log10") else 1))
        return np.zeros(size)

    equations.append(infer_magnitude(model.tree) - target)
    known, unknown = np.hsplit(np.array(equations), [known_count])
    return np.linalg.lstsq(unknown, -known)[0][: len(model.parameters)].round(3).astype(float)


def estimate_magnitudes(model: CurveModel, data: GroupedData) -> Array:
    """Estimate the magnitude of each parameter of `model`, as (group_count, parameter_count)."""
    sizes = data.reduce_groups(np.maximum, np.abs(np.vstack([data.x, data.y])))
    dimensions = infer_dimensions(model)
    log_magnitudes = _compute_log(sizes).T @ dimensions[:, :-1].T + dimensions[:, -1]
    return np.exp(np.clip(log_magnitudes, -300, 300))


def draw_starts(problem: CurveProblem, data: GroupedData, count: int, seed: int) -> Array:
    """Draw starts. Those of a group do not depend on the other groups.

    For each parameter and feature, the feature's magnitude is one of its values, a position in its
    range, a fraction of that range, or a multiple of its largest value.

    Parameters
    ----------
    problem : CurveProblem
    data : GroupedData
    count : int
    seed : int

    Returns
    -------
    (group_count, count, parameter_count)
    """
    rng = np.random.default_rng(seed)
    dimensions = infer_dimensions(problem.model)
    shape = count, len(dimensions)
    first_points, point_counts = data.offsets[:-1, None, None], data.point_counts[:, None, None]
    target_size = data.reduce_groups(np.maximum, np.abs(data.y))[:, None, None]
    log_sizes = _compute_log(target_size) * dimensions[:, -2] + dimensions[:, -1]
    for x, exponents in zip(data.x, dimensions.T, strict=False):
        low = data.reduce_groups(np.minimum, x)[:, None, None]
        high = data.reduce_groups(np.maximum, x)[:, None, None]
        share = rng.random(shape)
        choices = [
            x[first_points + (share * point_counts).astype(np.int64)],
            low + share * (high - low),
            3 * (high - low) * (6.0 * point_counts) ** -share,
            np.maximum(-low, high) * 1000 ** (share - 0.4),
        ]
        lengths = np.choose(rng.integers(len(choices), size=shape), choices)
        log_sizes = log_sizes + exponents * _compute_log(np.where(lengths, lengths, high - low))
    # The features' magnitudes are already random. The target's and the constant's are not.
    needs_jitter = ~dimensions[:, :-2].any(axis=1) | (dimensions[:, -2] != 0)
    log_sizes += rng.normal(0, 1.3, shape) * needs_jitter
    signs = np.where((rng.random(shape) < 0.7) | problem.is_positive, 1.0, -1.0)
    return constrain_starts(problem, signs * np.exp(np.clip(log_sizes, -300, 300)), seed)


def constrain_starts(problem: CurveProblem, starts: Array, seed: int = 0) -> Array:
    """Set the fixed parameters of `starts`, and move the others inside the bounds of `problem`.

    A value beyond a single bound is reflected. One outside two is drawn between them with `seed`.
    """
    if problem.is_bounded.any():
        lower, upper = problem.bounds
        shares = np.random.default_rng(seed).random(starts.shape[-2:])
        with np.errstate(invalid="ignore"):
            between = lower + shares * (upper - lower)
        below = np.where(problem.is_positive, upper * shares, 2 * upper - starts)
        reflected = np.where(starts < lower, 2 * lower - starts, below)
        replacements = np.where(np.isfinite(between), between, reflected)
        starts = np.where((starts < lower) | (starts > upper), replacements, starts)
    return np.where(problem.is_fixed, problem.values, starts)


def _compute_log(values: Array) -> Array:
    """Compute log |values|, with 0 for 0."""
    return np.log(np.where(values, np.abs(values), 1.0))
