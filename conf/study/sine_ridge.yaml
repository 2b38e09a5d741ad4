# @package _global_
defaults:
  - override /source: sine

title: Regularising degree 9 with ridge
grid:
  degrees: [9]
  alphas: [0, 1.0e-5, 1.0e-4, 1.0e-3, 0.01, 0.1, 1]
  n_train: [25]
