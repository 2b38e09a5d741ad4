# @package _global_
# Not in params.yaml, as it fits scikit-learn models many times. Try: fitsweep run lasso_ridge
defaults:
  - override /source: simulation

title: Lasso against ridge, by signal-to-noise ratio and correlation
source:
  setup: {_target_: sparse_regression.draw_coefficients, feature_count: 20, nonzero_count: 5}
  draw: {_target_: sparse_regression.draw_sample}
  truth: {_target_: sparse_regression.compute_truth}
factors:
  snr: [0.25, 1.22, 6]
  rho: [0, 0.7]
metrics:
  mae: {_target_: sklearn.metrics.mean_absolute_error}
  support_f1: {_target_: sparse_regression.compute_support_f1}
seeds: 100
grid:
  n_train: [100]

methods:
  lasso:
    _target_: sklearn.linear_model.Lasso
    grid: {alpha: [0.01, 0.03, 0.1, 0.3, 1, 3]}
    tune: {cv: 5}
  ridge:
    _target_: sklearn.linear_model.Ridge
    grid: {alpha: [1, 3, 10, 30, 100, 300, 1000]}
    tune: {cv: 5}
  ols:
    _target_: sklearn.linear_model.LinearRegression
