"""Additive penalised cubic B-splines, or P-splines (Eilers and Marx, 1996)."""
