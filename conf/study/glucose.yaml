# @package _global_
defaults:
  - override /source: glucose

title: Glucose and diabetes progression
grid:
  degrees: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
  alphas: [0, 1.0e-4, 1.0e-3, 0.01, 0.1, 1, 10, 100]
  n_train: [10, 25, 50, 100, 200, 332]
