# @package _global_
defaults:
  - override /source: diabetes

title: Diabetes progression from ten features
grid:
  degrees: [0, 1, 2]
  alphas: [0, 1.0e-3, 0.01, 0.1, 1, 10, 100]
  n_train: [25, 50, 100, 200, 332]
