"""Householder QR that adds rows to an existing R factor.

Reflection k is I - scale u u', where u has one entry, its head, in row k of R, and column k of the
new rows below it. The new rows are stored by column, so that loops over rows are contiguous.
"""

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.core.compiled import compile_reduction_kernel
from fitsweep.families.vectors import Integer

# A smaller sum of squares may have lost digits to underflow, and is treated as 0.
MIN_SQUARED_NORM = 1e-290
# The number of rows to add at once, so that a panel stays in the CPU cache.
CHUNK_ROWS = 512
_PANEL_WIDTH = 4


@compile_reduction_kernel
def update_r_factor(r: Array, columns: Array, row_count: Integer) -> None:
    """Replace `r` by the R factor of `r` stacked on new rows.

    Parameters
    ----------
    r
        (columns, columns), upper triangular.
    columns
        (columns, at least row_count), the new rows. It is overwritten.
    row_count
        The number of new rows.
    """
    size = len(r)
    heads, scales, dot_products = np.empty(size), np.empty(size), np.empty(size)
    # The leading columns are reduced singly, so that the others divide into whole panels.
    first_panel = size % _PANEL_WIDTH
    _reduce_columns(
        r, columns, row_count, np.int64(0), first_panel, size, heads, scales, dot_products
    )
    for start in range(first_panel, size, _PANEL_WIDTH):
        stop = start + _PANEL_WIDTH
        _reduce_columns(r, columns, row_count, start, stop, stop, heads, scales, dot_products)
        if stop < size:
            _apply_panel(r, columns, row_count, start, heads, scales)


@compile_reduction_kernel
def _reduce_columns(
    r: Array,
    columns: Array,
    row_count: Integer,
    start: Integer,
    stop: int,
    column_stop: int,
    heads: Array,
    scales: Array,
    dot_products: Array,
) -> None:
    """Build reflections `start` to `stop`, and apply them to the columns before `column_stop`.

    The loop that applies one reflection also computes the dot products that the next one needs.
    """
    has_dot_products = False
    for k in range(start, stop):
        if not has_dot_products:
            for j in range(k, column_stop):
                dot_product = 0.0
                for row in range(row_count):
                    dot_product += columns[k, row] * columns[j, row]
                dot_products[j] = dot_product
        has_dot_products = dot_products[k] > MIN_SQUARED_NORM
        if not has_dot_products:
            heads[k] = scales[k] = 0.0
            continue
        norm = np.copysign(np.sqrt(r[k, k] * r[k, k] + dot_products[k]), r[k, k])
        heads[k] = head = r[k, k] + norm
        scales[k] = scale = 1 / (norm * head)
        r[k, k] = -norm
        for j in range(k + 1, column_stop):
            step = (dot_products[j] + head * r[k, j]) * scale
            r[k, j] -= step * head
            dot_product = 0.0
            # A single loop would alias its operands at j = k + 1, and not vectorise.
            if j == k + 1:
                for row in range(row_count):
                    columns[j, row] -= step * columns[k, row]
                    dot_product += columns[j, row] * columns[j, row]
            else:
                for row in range(row_count):
                    columns[j, row] -= step * columns[k, row]
                    dot_product += columns[j, row] * columns[k + 1, row]
            dot_products[j] = dot_product


@compile_reduction_kernel
def _apply_panel(
    r: Array, columns: Array, row_count: Integer, k: int, heads: Array, scales: Array
) -> None:
    """Apply reflections k to k + 3 to the later columns, in the compact WY form.

    Four reflections and two columns at a time fill the SIMD registers, so that arithmetic limits
    the speed, not memory access.
    """
    u0, u1, u2, u3 = columns[k], columns[k + 1], columns[k + 2], columns[k + 3]
    g01 = g02 = g03 = g12 = g13 = g23 = 0.0
    for row in range(row_count):
        g01 += u0[row] * u1[row]
        g02 += u0[row] * u2[row]
        g03 += u0[row] * u3[row]
        g12 += u1[row] * u2[row]
        g13 += u1[row] * u3[row]
        g23 += u2[row] * u3[row]

    def update_r_column(j: int, d0: float, d1: float, d2: float, d3: float) -> tuple[float, ...]:
        s0 = scales[k] * (d0 + heads[k] * r[k, j])
        s1 = scales[k + 1] * (d1 + heads[k + 1] * r[k + 1, j] - s0 * g01)
        s2 = scales[k + 2] * (d2 + heads[k + 2] * r[k + 2, j] - s0 * g02 - s1 * g12)
        s3 = scales[k + 3] * (d3 + heads[k + 3] * r[k + 3, j] - s0 * g03 - s1 * g13 - s2 * g23)
        r[k, j] -= s0 * heads[k]
        r[k + 1, j] -= s1 * heads[k + 1]
        r[k + 2, j] -= s2 * heads[k + 2]
        r[k + 3, j] -= s3 * heads[k + 3]
        return s0, s1, s2, s3

    for j in range(k + _PANEL_WIDTH, len(r), 2):
        a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
        for row in range(row_count):
            a, b = columns[j, row], columns[j + 1, row]
            a0, a1, a2, a3 = a0 + a * u0[row], a1 + a * u1[row], a2 + a * u2[row], a3 + a * u3[row]
            b0, b1, b2, b3 = b0 + b * u0[row], b1 + b * u1[row], b2 + b * u2[row], b3 + b * u3[row]
        a0, a1, a2, a3 = update_r_column(j, a0, a1, a2, a3)
        b0, b1, b2, b3 = update_r_column(j + 1, b0, b1, b2, b3)
        for row in range(row_count):
            v0, v1, v2, v3 = u0[row], u1[row], u2[row], u3[row]
            columns[j, row] = columns[j, row] - a0 * v0 - a1 * v1 - a2 * v2 - a3 * v3
            columns[j + 1, row] = columns[j + 1, row] - b0 * v0 - b1 * v1 - b2 * v2 - b3 * v3
