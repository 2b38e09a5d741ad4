# Distances are in the features' own units. docs/configuration.md shows how to scale them first.
_target_: sklearn.neighbors.KNeighborsRegressor
grid:
  n_neighbors: [1, 2, 3, 5, 9]
