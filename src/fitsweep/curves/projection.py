"""Compiled linear algebra of variable projection (Golub and Pereyra 1973), one group at a time.

`columns` holds weighted Jacobian columns as its rows, and the weighted residuals as its last row.
They are orthogonalised by modified Gram-Schmidt, with the coefficients in `r_factor`.
"""

import numpy as np

from fitsweep.core.arrays import Array, Indices
from fitsweep.core.compiled import compile_reduction_kernel
from fitsweep.curves.interpreter import run_section
from fitsweep.curves.program import BASIS, JACOBIAN, SETUP, Program

# x: (feature_count, row_count). y, root_weights: (row_count,). offsets: (group_count + 1,).
Rows = tuple[Array, Array, Array, Indices]
# A column is linearly dependent if orthogonalisation leaves less than this share of its norm.
RANK_TOLERANCE = 1e-11


@compile_reduction_kernel
def allocate_workspace(program: Program, rows: Rows) -> tuple[Array, Array, Array]:
    """Allocate `registers`, `columns` and `r_factor` for the largest group of `rows`."""
    x, _, _, offsets = rows
    row_count, size = 1, len(program[3])
    for group in range(len(offsets) - 1):
        row_count = max(row_count, offsets[group + 1] - offsets[group])
    registers = np.empty((len(x) + len(program[0]), row_count))
    return registers, np.empty((size, row_count)), np.empty((size, size))


@compile_reduction_kernel
def load_group(program: Program, rows: Rows, group: int, registers: Array) -> None:
    """Copy the features of `group` to `registers`, and run the SETUP section."""
    x, y, _, offsets = rows
    start, row_count = offsets[group], offsets[group + 1] - offsets[group]
    for feature in range(len(x)):
        for row in range(row_count):
            registers[feature, row] = x[feature, start + row]
    run_section(program, np.int64(SETUP).item(), y, registers, row_count)


@compile_reduction_kernel
def compute_dot(columns: Array, first: int, second: int, row_count: int) -> float:
    """Compute the inner product of two rows of `columns`."""
    total = 0.0
    for row in range(row_count):
        total += columns[first, row] * columns[second, row]
    return total


@compile_reduction_kernel
def load_derivative(
    registers: Array, source: int, root_weights: Array, columns: Array, target: int
) -> None:
    """Copy a weighted derivative from register `source` to row `target` of `columns`."""
    for row in range(len(root_weights)):
        value = registers[source, row]
        # 0 * inf and inf / inf arise where the curve is at a limit, as at a zero dose.
        columns[target, row] = value * root_weights[row] if abs(value) < np.inf else 0.0


@compile_reduction_kernel
def orthogonalize_column(
    columns: Array, target: int, basis_count: int, r_factor: Array, row_count: int
) -> float:
    """Project the first `basis_count` columns out of column `target`. Return its squared norm."""
    for basis in range(basis_count):
        r_factor[basis, target] = product = compute_dot(columns, basis, target, row_count)
        for row in range(row_count):
            columns[target, row] -= product * columns[basis, row]
    return compute_dot(columns, target, target, row_count)


@compile_reduction_kernel
def extend_basis(columns: Array, target: int, r_factor: Array, row_count: int) -> None:
    """Orthonormalise column `target` against those before it. A dependent one becomes zero."""
    total = remainder = orthogonalize_column(columns, target, target, r_factor, row_count)
    for basis in range(target):
        total += r_factor[basis, target] ** 2
    is_independent = remainder > RANK_TOLERANCE**2 * total + 1e-300
    r_factor[target, target] = np.sqrt(remainder) if is_independent else 0.0
    factor = 1 / r_factor[target, target] if is_independent else 0.0
    for row in range(row_count):
        columns[target, row] *= factor


@compile_reduction_kernel
def project_residuals(
    registers: Array,
    source: int,
    y: Array,
    root_weights: Array,
    columns: Array,
    basis_count: int,
    r_factor: Array,
) -> float:
    """Store the residuals of register `source`, project the basis out, and return their RSS."""
    target = len(columns) - 1
    for row in range(len(y)):
        columns[target, row] = (y[row] - registers[source, row]) * root_weights[row]
    rss = orthogonalize_column(columns, target, basis_count, r_factor, len(y))
    return rss if rss < np.inf else np.inf


@compile_reduction_kernel
def screen_starts(
    program: Program, rows: Rows, design_offsets: Indices, starts: Array, linear: Indices
) -> Array:
    """Compute the RSS of each start in each group, minimised over the linear parameters.

    Parameters
    ----------
    program : Program
    rows : Rows
    design_offsets : (design_count + 1,)
        Runs of groups with equal features and weights, which share one factorisation.
    starts : (design_count, start_count, parameter_count)
    linear : (linear_count,)
        The indices of the parameters to solve for.

    Returns
    -------
    (group_count, start_count)
    """
    _, y, all_root_weights, offsets = rows
    outputs = program[3]
    registers, columns, r_factor = allocate_workspace(program, rows)
    rss = np.empty((len(offsets) - 1, starts.shape[1]))
    parameters = np.empty(starts.shape[2])
    for design in range(len(starts)):
        first_group = design_offsets[design]
        load_group(program, rows, first_group, registers)
        root_weights = all_root_weights[offsets[first_group] : offsets[first_group + 1]]
        for start in range(starts.shape[1]):
            for index in range(len(parameters)):
                parameters[index] = starts[design, start, index]
            for index in linear:
                parameters[index] = 0.0
            run_section(program, np.int64(BASIS).item(), parameters, registers, len(root_weights))
            for column in range(len(linear)):
                load_derivative(registers, outputs[linear[column]], root_weights, columns, column)
                extend_basis(columns, column, r_factor, len(root_weights))
            for group in range(first_group, design_offsets[design + 1]):
                group_y = y[offsets[group] : offsets[group + 1]]
                rss[group, start] = project_residuals(
                    registers, outputs[-1], group_y, root_weights, columns, len(linear), r_factor
                )
    return rss


@compile_reduction_kernel
def factorize_jacobians(program: Program, rows: Rows, estimates: Array, order: Indices) -> Array:
    """Compute each group's R factor of [J | r], the weighted Jacobian and residuals.

    Parameters
    ----------
    program : Program
    rows : Rows
    estimates : (group_count, parameter_count)
    order : (column_count,)
        The parameter of each column of J.

    Returns
    -------
    (group_count, column_count, column_count + 1)
        The diagonal is 0 for a linearly dependent column.
    """
    _, y, all_root_weights, offsets = rows
    outputs, count = program[3], len(order)
    registers, columns, r_factor = allocate_workspace(program, rows)
    factors = np.zeros((len(estimates), count, count + 1))
    for group in range(len(estimates)):
        load_group(program, rows, group, registers)
        root_weights = all_root_weights[offsets[group] : offsets[group + 1]]
        for section in range(BASIS, JACOBIAN + 1):
            run_section(program, section, estimates[group], registers, len(root_weights))
        for column in range(count):
            load_derivative(registers, outputs[order[column]], root_weights, columns, column)
            extend_basis(columns, column, r_factor, len(root_weights))
        group_y = y[offsets[group] : offsets[group + 1]]
        project_residuals(registers, outputs[-1], group_y, root_weights, columns, count, r_factor)
        for column in range(count):
            factors[group, column, count] = r_factor[column, -1]
            for other in range(column, count):
                factors[group, column, other] = r_factor[column, other]
    return factors
