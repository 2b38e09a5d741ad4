"""The joint fit of groups that share parameters, at a cost linear in the number of groups.

For given shared values the groups are independent. The shared values then take Levenberg-Marquardt
steps on the Schur complement of the block-arrow Jacobian.
"""

import numpy as np

from fitsweep.core.arrays import Array, Indices, Mask
from fitsweep.curves.data import GroupedData
from fitsweep.curves.levenberg_marquardt import FIXED, MAX_LOG_STEP, MIN_DAMPING
from fitsweep.curves.problem import CurveProblem, Minima
from fitsweep.curves.projection import factorize_jacobians
from fitsweep.curves.search import canonicalize_estimates, find_minima

_MAX_ITERATIONS = 200
_MAX_DAMPING = 1e8
_MAX_SEARCH_ROUNDS = 4
# Up to this many groups, each group's own estimates also start the shared parameters.
_MAX_SEPARATE_STARTS = 4
_TOLERANCE = 1e-6
_STALLED_TOLERANCE = 1e-4


def order_columns(problem: CurveProblem, is_shared: Mask) -> Indices:
    """List the free parameters of `problem`, with those of `is_shared` last."""
    return np.concatenate(
        [np.flatnonzero(~problem.is_fixed & ~is_shared), np.flatnonzero(is_shared)]
    )


def reduce_shared_block(r_factors: Array, shared_count: int) -> Array:
    """Combine the groups' `r_factors` into [R | Q'r] of the last `shared_count` columns."""
    blocks = r_factors[:, -shared_count:, -shared_count - 1 :].reshape(-1, shared_count + 1)
    return np.asarray(np.linalg.qr(blocks, mode="r"))[:shared_count]


def minimize_jointly(
    problem: CurveProblem,
    data: GroupedData,
    is_shared: Mask,
    starts: Array,
    is_held: Mask | None = None,
) -> Minima:
    """Iterate from `starts` to a local minimum of the groups' total RSS.

    Parameters
    ----------
    problem : CurveProblem
    data : GroupedData
    is_shared : (parameter_count,)
    starts : (group_count, parameter_count)
        Equal in the shared columns.
    is_held : (group_count, parameter_count), optional
        Further values to keep at their starts.
    """
    is_held = np.zeros(starts.shape, bool) if is_held is None else is_held
    roles = np.where(is_shared | is_held, FIXED, problem.roles)
    shared = np.flatnonzero(is_shared & ~is_held[0])
    best = problem.minimize_starts(data, starts, roles=roles, tolerance=_TOLERANCE / 10)
    if not len(shared):
        return best
    is_log, damping = problem.is_positive[shared], 1e-4
    rounding = 1e-26 * np.square(data.y * data.root_weights).sum()
    for _ in range(_MAX_ITERATIONS):
        if not np.isfinite(rss := best.rss.sum()):
            return best
        # A local parameter at one of its bounds cannot follow the shared ones.
        is_local = (roles != FIXED) & (best.estimates != problem.bounds[:, None]).all(axis=0)
        system = _linearize_shared(problem, data, best.estimates, is_local, shared)
        values = best.estimates[0, shared]
        limits = problem.bounds[:, shared] - values
        with np.errstate(all="ignore"):
            log_limits = np.log(np.maximum(problem.bounds[:, shared], 0) / values)
        limits = np.where(is_log, log_limits.clip(-MAX_LOG_STEP, MAX_LOG_STEP), limits)
        system[:, :-1] *= np.where(is_log, values, 1)
        offset = _solve_step(system, MIN_DAMPING, limits)[1]
        if offset <= _TOLERANCE**2 * rss + rounding:
            return best
        while damping < _MAX_DAMPING:
            step = _solve_step(system, damping, limits)[0]
            starts = best.estimates.copy()
            moved = np.where(is_log, values * np.exp(step * is_log), values + step)
            starts[:, shared] = moved.clip(*problem.bounds[:, shared])
            trial = problem.minimize_starts(data, starts, roles=roles, tolerance=_TOLERANCE / 10)
            if trial.rss.sum() < rss:
                best, damping = trial, max(damping / 10, MIN_DAMPING)
                break
            damping *= 10
        if best.rss.sum() > rss * (1 - _TOLERANCE**2):
            break
    has_converged = offset <= _STALLED_TOLERANCE**2 * rss
    return Minima(best.estimates, best.rss, best.converged & has_converged)


def _linearize_shared(
    problem: CurveProblem, data: GroupedData, estimates: Array, is_local: Mask, shared: Indices
) -> Array:
    """Compute [R | Q'r] of the `shared` parameters, with each group's `is_local` projected out."""
    patterns = is_local @ (1 << np.arange(is_local.shape[1]))
    blocks = []
    for pattern in np.unique(patterns):
        groups = np.flatnonzero(patterns == pattern)
        order = np.concatenate([np.flatnonzero(is_local[groups[0]]), shared])
        rows = data.select_groups(groups).rows
        r_factors = factorize_jacobians(problem.model.program, rows, estimates[groups], order)
        blocks.append(r_factors[:, -len(shared) :, -len(shared) - 1 :])
    return reduce_shared_block(np.concatenate(blocks), len(shared))


def _solve_step(system: Array, damping: float, limits: Array) -> tuple[Array, float]:
    """Solve for a damped step within `limits`. Also return the reduction that it predicts."""
    from scipy.optimize import lsq_linear  # slow to import, and only shared parameters need it

    matrix, target = system[:, :-1], system[:, -1]
    size = float(np.linalg.norm(target)) or 1.0
    norms = np.linalg.norm(matrix, axis=0)
    units = size / np.where(norms > 0, norms, size)
    damped = np.vstack([matrix * units / size, np.sqrt(damping) * np.eye(len(units))])
    padded = np.concatenate([target / size, np.zeros(len(units))])
    step = units * lsq_linear(damped, padded, tuple(limits / units), "bvls").x
    return step, size**2 - float(np.square(target - matrix @ step).sum())


def find_joint_minimum(
    problem: CurveProblem, data: GroupedData, is_shared: Mask, separate: Minima
) -> Minima:
    """Find the least-squares estimates of groups that share parameters.

    Parameters
    ----------
    problem : CurveProblem
    data : GroupedData
    is_shared : (parameter_count,)
    separate : Minima
        The fit of each group alone.
    """

    def search_groups(estimates: Array, values: Array) -> Minima:
        """Search each group's own parameters at the shared `values`, then iterate jointly."""
        conditional = problem.fix_parameters(is_shared, values)
        best = conditional.minimize_starts(data, np.where(is_shared, values, estimates))
        found = find_minima(conditional, data, is_quick=problem.model.named is not None)
        is_lower = found.rss < best.rss * (1 - _TOLERANCE)
        best.assign_results(is_lower, found.select_results(is_lower))
        return minimize_jointly(problem, data, is_shared, best.estimates)

    starts = [
        np.quantile(separate.estimates, 0.5, axis=0, method="nearest"),
        find_minima(problem, data.pool_groups()).estimates[0],
        *(separate.estimates if data.group_count <= _MAX_SEPARATE_STARTS else ()),
    ]
    best = search_groups(separate.estimates, starts[0])
    for values in starts[1:]:
        found = search_groups(separate.estimates, values)
        if found.rss.sum() < best.rss.sum() * (1 - _TOLERANCE):
            best = found
    for _ in range(_MAX_SEARCH_ROUNDS):
        found = search_groups(best.estimates, best.estimates[0])
        if not found.rss.sum() < best.rss.sum() * (1 - _TOLERANCE):
            break
        best = found
    canonicalize_estimates(problem.fix_parameters(is_shared, best.estimates[0]), best.estimates)
    return best
