"""Linear models: basis functions, transforms and their solvers."""
