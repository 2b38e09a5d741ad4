"""Matplotlib figures of computed results. Nothing here fits a model."""
