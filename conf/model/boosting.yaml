# Each fit grows many trees, so start with fewer seeds, such as seeds=100.
_target_: sklearn.ensemble.GradientBoostingRegressor
n_estimators: 30
learning_rate: 0.2
grid:
  max_depth: [1, 2, 3]
