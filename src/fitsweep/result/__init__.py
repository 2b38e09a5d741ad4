"""Studies from Python: running or loading one, and its tables and plots."""
