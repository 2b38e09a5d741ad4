"""Data-generating processes: synthetic functions, simulations and resampled tables."""
