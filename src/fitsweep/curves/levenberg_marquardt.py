"""Compiled Levenberg-Marquardt with variable projection and bounds.

The linear parameters are solved for at every trial point, and the others follow Kaufman's (1975)
projected Jacobian, with Moré's (1978) scaling and Nielsen's (1999) damping update.
"""

import numpy as np

from fitsweep.core.arrays import Array, Indices
from fitsweep.core.compiled import compile_reduction_kernel
from fitsweep.curves.interpreter import run_section
from fitsweep.curves.program import BASIS, JACOBIAN, Program
from fitsweep.curves.projection import (
    RANK_TOLERANCE,
    Rows,
    allocate_workspace,
    compute_dot,
    extend_basis,
    load_derivative,
    load_group,
    orthogonalize_column,
    project_residuals,
)

# How a parameter is optimised. A LOGARITHMIC one takes multiplicative steps and stays positive.
FIXED, LINEAR, NONLINEAR, LOGARITHMIC = range(4)
MAX_LOG_STEP = 2.0
MIN_DAMPING = 1e-14
_MAX_DAMPING = 1e12
_MAX_STALLED_STEPS = 4
_ROUNDING = 1e-15
# A step stalls if it lowers the RSS by less than this share and does not shrink the offset.
_MIN_RELATIVE_GAIN = 1e-10
# Where rounding stalls the iteration before `tolerance`, this relative offset still converges.
_STALLED_TOLERANCE = 1e-4


@compile_reduction_kernel
def _solve_damped(
    gram: Array, scales: Array, damping: float, count: int, cholesky: Array, step: Array
) -> float:
    """Solve (H + damping diag(scales)) step = g, where gram = [H | g].

    Returns the reduction of the RSS that the linearised curve predicts.
    """
    for column in range(count):
        for row in range(column, count + 1):
            total = gram[column, row if row < count else -1]
            for inner in range(column):
                total -= cholesky[inner, column] * cholesky[inner, row]
            if row == column:
                total += damping * scales[column]
                cholesky[column, row] = 1 / np.sqrt(total) if total > 0 else 0.0
            else:
                cholesky[column, row] = total * cholesky[column, column]
    reduction = 0.0
    for column in range(count - 1, -1, -1):
        total = cholesky[column, count]
        for other in range(column + 1, count):
            total -= cholesky[column, other] * step[other]
        step[column] = total * cholesky[column, column]
        reduction += step[column] * (gram[column, -1] + damping * scales[column] * step[column])
    return reduction


@compile_reduction_kernel
def minimize_rss(
    program: Program,
    rows: Rows,
    pure_error: Array,
    groups: Indices,
    estimates: Array,
    roles: Indices,
    bounds: Array,
    max_iterations: int,
    tolerance: float,
) -> tuple[Array, Indices]:
    """Minimise the residual sum of squares of independent problems, each from its own start.

    Parameters
    ----------
    program : Program
    rows : Rows
    pure_error : (group_count,)
        Added to each group's RSS.
    groups : (problem_count,)
        The group that each problem fits.
    estimates : (problem_count, parameter_count)
        The starts, overwritten with the results.
    roles : (problem_count or 1, parameter_count)
        FIXED, LINEAR, NONLINEAR or LOGARITHMIC.
    bounds : (2, parameter_count)
        They do not apply to LINEAR parameters.
    max_iterations : int
    tolerance : float
        On the relative offset (Bates and Watts 1981): the share of the residual norm that lies
        in the tangent plane.

    Returns
    -------
    rss : (problem_count,)
        Infinite where the curve is undefined at the start.
    converged : (problem_count,)
        1, or 0 if the offset is too large or the Jacobian is singular, as where the RSS keeps
        falling while a parameter diverges.
    """
    _, all_y, all_root_weights, offsets = rows
    outputs, size = program[3], estimates.shape[1]
    registers, columns, r_factor = allocate_workspace(program, rows)
    all_rss, converged = np.empty(len(groups)), np.empty(len(groups), np.int64)
    order = np.empty(size, np.int64)
    trial, step, scales, diagonal = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    gram, cholesky = np.empty((size, size + 1)), np.empty((size, size + 1))

    for problem in range(len(groups)):
        group, role_row = groups[problem], min(problem, len(roles) - 1)
        if problem == 0 or group != groups[problem - 1]:
            load_group(program, rows, group, registers)
        y = all_y[offsets[group] : offsets[group + 1]]
        root_weights = all_root_weights[offsets[group] : offsets[group + 1]]
        row_count, rounding = len(y), 0.0
        for row in range(row_count):
            rounding += (_ROUNDING * y[row] * root_weights[row]) ** 2
        # A literal 0 would make numba compile each callee a second time.
        linear_count = count = np.int64(0).item()
        for index in range(size):
            trial[index], scales[index] = estimates[problem, index], 0.0
            if roles[role_row, index] == LINEAR:
                order[linear_count] = index
                linear_count += 1
        for index in range(size):
            if roles[role_row, index] >= NONLINEAR:
                order[linear_count + count] = index
                count += 1

        rss = offset = predicted = np.inf
        damping, growth, stalled_steps = 1e-3, 2.0, 0
        is_stalled = is_singular = False
        for iteration in range(max_iterations + 1):
            for column in range(linear_count):
                trial[order[column]] = 0.0
            run_section(program, np.int64(BASIS).item(), trial, registers, row_count)
            for column in range(linear_count):
                load_derivative(registers, outputs[order[column]], root_weights, columns, column)
                extend_basis(columns, column, r_factor, row_count)
            trial_rss = pure_error[group] + project_residuals(
                registers, outputs[-1], y, root_weights, columns, linear_count, r_factor
            )
            # Steps within the RSS's rounding error are accepted: the gradient is more accurate.
            gain, noise = rss - trial_rss, np.sqrt(rounding) * np.sqrt(trial_rss)
            if trial_rss < np.inf and gain >= -noise:
                rss = trial_rss
                for column in range(linear_count - 1, -1, -1):
                    total = r_factor[column, size]
                    for other in range(column + 1, linear_count):
                        total -= r_factor[column, other] * trial[order[other]]
                    pivot = r_factor[column, column]
                    trial[order[column]] = total / pivot if pivot > 0 else 0.0
                for index in range(size):
                    estimates[problem, index] = trial[index]

                run_section(program, np.int64(JACOBIAN).item(), trial, registers, row_count)
                is_singular = False
                for column in range(count):
                    target = linear_count + column
                    index = order[target]
                    load_derivative(registers, outputs[index], root_weights, columns, target)
                    total = norm = orthogonalize_column(
                        columns, target, linear_count, r_factor, row_count
                    )
                    for basis in range(linear_count):
                        total += r_factor[basis, target] ** 2
                    gradient = compute_dot(columns, target, size, row_count)
                    is_active = trial[index] == bounds[1 if gradient > 0 else 0, index]
                    factor = trial[index] if roles[role_row, index] == LOGARITHMIC else 1.0
                    is_dependent = not norm > RANK_TOLERANCE**2 * total
                    is_singular |= is_dependent
                    if is_active or is_dependent:
                        factor = 0.0
                    step[column] = factor
                    for other in range(column):
                        product = compute_dot(columns, linear_count + other, target, row_count)
                        gram[other, column] = product * factor * step[other]
                    gram[column, column] = diagonal[column] = norm * factor * factor
                    gram[column, size] = gradient * factor
                    scales[column] = max(0.25 * scales[column], diagonal[column])

                previous_offset = offset
                offset = _solve_damped(gram, diagonal, MIN_DAMPING, count, cholesky, step)
                if offset <= tolerance**2 * rss + rounding:
                    break
                has_progress = gain > _MIN_RELATIVE_GAIN * rss or offset < 0.9 * previous_offset
                stalled_steps = 0 if has_progress else stalled_steps + 1
                if iteration > 0 and predicted > 10 * noise:
                    damping *= max(0.1, 1 - (2 * max(gain, 0.0) / predicted - 1) ** 3)
                damping, growth = max(damping, MIN_DAMPING), 2.0
            elif iteration == 0:
                break
            else:
                damping, growth = damping * growth, 2 * growth
            if stalled_steps == _MAX_STALLED_STEPS or damping > _MAX_DAMPING:
                is_stalled = True
                break

            while True:
                predicted = _solve_damped(gram, scales, damping, count, cholesky, step)
                log_step = 0.0
                for column in range(count):
                    if roles[role_row, order[linear_count + column]] == LOGARITHMIC:
                        log_step = max(log_step, abs(step[column]))
                if not MAX_LOG_STEP < log_step < np.inf:
                    break
                damping *= 4
            for column in range(count):
                index = order[linear_count + column]
                if roles[role_row, index] == LOGARITHMIC:
                    value = estimates[problem, index] * np.exp(step[column])
                else:
                    value = estimates[problem, index] + step[column]
                trial[index] = min(max(value, bounds[0, index]), bounds[1, index])

        threshold = _STALLED_TOLERANCE**2 * rss + 1e6 * rounding if is_stalled else 0.0
        all_rss[problem] = rss
        threshold = max(threshold, tolerance**2 * rss + rounding)
        converged[problem] = offset <= threshold < np.inf and not is_singular
    return all_rss, converged
