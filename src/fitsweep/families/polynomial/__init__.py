"""Exact polynomial ridge regression on arrays, for a whole grid and a block of seeds at once.

A sample is x (seeds, features, rows) and y (seeds, rows), so that loops over rows are contiguous.
Arrays derived from it are small and have seeds as their last axis, so that SIMD instructions
process several seeds at once. A grid of cells is (n_train, degree, alpha).
"""
