# @package _global_
defaults:
  - override /source: sine
  - override /model: legendre

title: Double descent
grid:
  degrees: [0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 13, 14, 15, 16, 18, 20, 23, 26, 30, 40, 50, 70, 100, 140, 200]
  alphas: [0]
  n_train: [15]
