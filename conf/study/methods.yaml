# @package _global_
defaults:
  - override /source: sine

title: Five methods on the same samples
source:
  n_test: 300  # predicting is most of what scikit-learn's fits cost here
grid:
  n_train: [10, 25, 100]

methods:
  polynomial:
    degrees: [3, 5, 7, 9]
    alphas: [0, 1.0e-6, 1.0e-4]
  spline:
    knots: [3, 4, 8, 16]
    alphas: [1.0e-4, 1.0e-3, 0.01, 0.1]
  kernel:
    lengths: [0.5, 1, 3, 10]
    alphas: [1.0e-5, 1.0e-4, 1.0e-3, 0.01, 0.1]
  neighbours:
    _target_: sklearn.neighbors.KNeighborsRegressor
    algorithm: brute  # quicker than a tree on so few rows
    grid: {n_neighbors: [1, 2, 6]}
  tree:
    _target_: sklearn.tree.DecisionTreeRegressor
    grid: {max_depth: [3, 5]}
