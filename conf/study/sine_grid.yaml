# @package _global_
defaults:
  - override /source: sine

title: Degree, alpha and sample size together
grid:
  degrees: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
  alphas: [0, 1.0e-8, 1.0e-7, 1.0e-6, 1.0e-5, 1.0e-4, 1.0e-3, 0.01, 0.1, 1, 10]
  n_train: [20, 25, 50, 100, 250, 1000]
