"""Nonlinear least squares on arrays, without starting values."""
