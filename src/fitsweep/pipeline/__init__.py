"""Execution of studies: DVC stages, runs without DVC, and project creation."""
