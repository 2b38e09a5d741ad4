"""Ridge regression for many alphas from one bidiagonalization (Eldén, 1977).

With X = U B V' and B upper bidiagonal, each alpha needs only a recurrence along B and a product
with V. The result is exact for a perturbation of X of relative norm eps, as with a singular value
decomposition, but there is no iteration. Rank is not detected, so callers must bound the error.
"""

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.core.compiled import compile_kernel, compile_reduction_kernel
from fitsweep.families.householder import MIN_SQUARED_NORM
from fitsweep.families.vectors import Integer, add_linear_combination, compute_dot_product

EPSILON = float(np.finfo(float).eps)
# The largest error bound that callers accept. It is relative to the norm of the coefficients.
MAX_RELATIVE_ERROR = 1e-10


@compile_reduction_kernel
def solve_ridge_path(columns: Array, targets: Array, alphas: Array) -> tuple[Array, Array, float]:
    """Minimise |X w - y|² + alpha |w|² for each alpha.

    Parameters
    ----------
    columns
        (terms, rows), the transpose of X.
    targets
        (rows,), y.
    alphas
        The penalties.

    Returns
    -------
    tuple[Array, Array, float]
        The coefficients, (alphas, terms); the residual sums of squares, (alphas,); and a lower
        bound on the smallest of the min(rows, terms) singular values of X.
    """
    term_count, row_count = columns.shape
    # With fewer rows than terms, X' is reduced instead, and U and V exchange their roles.
    is_wide, size = row_count < term_count, min(row_count, term_count)
    left = _allocate_padded_vectors(size, max(row_count, term_count))
    right, y = _allocate_padded_vectors(size, size), np.empty(row_count)
    for row in range(row_count):
        y[row] = targets[row]
    for j in range(term_count):
        for row in range(row_count):
            if is_wide:
                left[row, j] = columns[j, row]
            else:
                left[j, row] = columns[j, row]
    diagonal, superdiagonal = np.zeros(size), np.zeros(size + 1)
    _compute_bidiagonal_form(left, right, diagonal, superdiagonal)

    padded, heads = _allocate_padded_vectors(len(alphas), term_count), np.zeros((len(alphas), size))
    projections = _apply_reflections(right if is_wide else left, size, y)
    if is_wide:
        # B' is upper bidiagonal once its rows and columns are reversed.
        rss = _solve_bidiagonal(
            diagonal[::-1], superdiagonal[::-1][1:], y[::-1], alphas, heads[:, ::-1]
        )
    else:
        rss = _solve_bidiagonal(diagonal, superdiagonal[1:], projections, alphas, padded)
    _apply_transposed_reflections(left if is_wide else right, heads, padded)

    coefficients = np.empty((len(alphas), term_count))
    minimum_rss = 0.0 if is_wide else compute_dot_product(y, y)
    for index in range(len(alphas)):
        rss[index] += minimum_rss
        for j in range(term_count):
            coefficients[index, j] = padded[index, j]
    return coefficients, rss, _estimate_min_singular_value(diagonal, superdiagonal)


@compile_kernel
def _allocate_padded_vectors(vector_count: int, length: int) -> Array:
    """Allocate zeros, padded so that loops over pairs and SIMD loops have no remainder."""
    return np.zeros((vector_count + 2, (length + 7) // 8 * 8))


@compile_reduction_kernel
def _compute_bidiagonal_form(
    x: Array, reflectors: Array, diagonal: Array, superdiagonal: Array
) -> None:
    """Overwrite the columns `x` with those of U, by the method of Barlow, Bosner and Drmač (2005).

    Reflections I - v v' act from the right only, and Gram-Schmidt gives U, so every loop runs over
    whole columns. The other arguments are zero on entry. Index k of `reflectors` and of
    `superdiagonal` receives the v that starts at column k, and the entry of B above diagonal[k].
    """
    # The last reflection is pending: column j is x[j] - z[j] * image, where image is X v.
    size, z = len(diagonal), np.zeros(reflectors.shape[1] + 2)
    image, next_image = np.zeros(x.shape[1]), np.empty(x.shape[1])
    for k in range(size):
        u = x[k]
        squared_norm = compute_dot_product(u, u)
        diagonal[k] = np.sqrt(squared_norm) if squared_norm > MIN_SQUARED_NORM else 0.0
        scale = 1 / diagonal[k] if diagonal[k] else 0.0
        for row in range(len(u)):
            u[row] *= scale
            next_image[row] = 0.0
        _update_and_project(x, k + 1, z, image, u)
        add_linear_combination(x, z, k + 1, size, next_image)

        z[k] = 0.0
        squared_norm = compute_dot_product(z, z)
        norm = scale = 0.0
        if squared_norm > MIN_SQUARED_NORM:
            norm = np.copysign(np.sqrt(squared_norm), z[k + 1])
            scale = 1 / np.sqrt(norm * (norm + z[k + 1]))
        superdiagonal[k + 1] = -norm
        z[k + 1] += norm
        for j in range(reflectors.shape[1]):
            z[j] *= scale
            reflectors[k + 1, j] = z[j]
        head, column = z[k + 1], x[k + 1]
        for row in range(len(u)):
            image[row] = (next_image[row] + norm * column[row]) * scale
            column[row] += norm * u[row] - head * image[row]


@compile_kernel
def _apply_reflections(reflectors: Array, count: int, y: Array) -> Array:
    """Multiply `y` by I - v v' for each of `count` reflectors v, and return the dot products.

    With those of V, `y` becomes V' y. With the columns of U this is modified Gram-Schmidt, which
    returns U' y and leaves the residual in `y`, and is stable even if U has lost orthogonality.
    """
    projections = np.empty(count)
    for k in range(count):
        projections[k] = projection = compute_dot_product(y, reflectors[k])
        for i in range(len(y)):
            y[i] -= projection * reflectors[k, i]
    return projections


@compile_kernel
def _apply_transposed_reflections(reflectors: Array, projections: Array, vectors: Array) -> None:
    """Apply the transpose of `_apply_reflections` to each vector and its row of `projections`.

    This gives V @ vector if the projections are zero, and U @ projections if the vector is zero.
    """
    steps = np.zeros(len(vectors))
    for k in range(projections.shape[1] - 1, -1, -1):
        _update_and_project(vectors, np.int64(0), steps, reflectors[k + 1], reflectors[k])
        for index in range(len(projections)):
            steps[index] -= projections[index, k]
    _update_and_project(vectors, np.int64(0), steps, reflectors[0], reflectors[0])


@compile_reduction_kernel
def _update_and_project(
    vectors: Array, start: Integer, steps: Array, update: Array, direction: Array
) -> None:
    """Subtract step * `update` from each vector from `start` on. The steps become dot products.

    One pass thus applies a reflection and starts the next, which is along `direction`.
    """
    for j in range(start, len(vectors) - 2, 2):
        first_step, second_step, first_dot, second_dot = steps[j], steps[j + 1], 0.0, 0.0
        for i in range(len(update)):
            a, b = update[i], direction[i]
            first, second = vectors[j, i] - first_step * a, vectors[j + 1, i] - second_step * a
            vectors[j, i], vectors[j + 1, i] = first, second
            first_dot += first * b
            second_dot += second * b
        steps[j], steps[j + 1] = first_dot, second_dot


@compile_kernel
def _solve_bidiagonal(
    diagonal: Array, superdiagonal: Array, targets: Array, alphas: Array, out: Array
) -> Array:
    """Solve the ridge problems of B into `out`, and return their residual sums of squares.

    Givens rotations without square roots add the penalty. The row that they carry to term k has
    squared entry `penalty`, and its entry times its target is `carry`.
    """
    ratios, rss = np.empty((len(diagonal), len(alphas))), np.zeros(len(alphas))
    penalty, carry = alphas.copy(), np.zeros(len(alphas))
    for k in range(len(diagonal)):
        a, b, target = diagonal[k], superdiagonal[k], targets[k]
        for index in range(len(alphas)):
            inverse = 1 / (a * a + penalty[index])
            out[index, k] = (a * target + carry[index]) * inverse
            ratios[k, index] = a * b * inverse
            carry[index] = b * inverse * (penalty[index] * target - a * carry[index])
            penalty[index] = alphas[index] + b * b * inverse * penalty[index]
    following = np.zeros(len(alphas))
    for k in range(len(diagonal) - 1, -1, -1):
        for index in range(len(alphas)):
            value = out[index, k] - ratios[k, index] * following[index]
            residual = targets[k] - diagonal[k] * value - superdiagonal[k] * following[index]
            rss[index] += residual * residual
            out[index, k] = following[index] = value
    return rss


@compile_kernel
def _estimate_min_singular_value(diagonal: Array, superdiagonal: Array) -> float:
    """Return 1 / |B⁻¹| in the Frobenius norm, from a recurrence for the norms of its columns."""
    squared_norm = total = 0.0
    for k in range(len(diagonal)):
        squared_norm = (1 + superdiagonal[k] ** 2 * squared_norm) / diagonal[k] ** 2
        total += squared_norm
    return 1 / np.sqrt(total) if total < np.inf else 0.0
