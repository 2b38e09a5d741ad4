# @package _global_
defaults:
  - override /source: sine

title: Overfitting a sine
grid:
  degrees: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
  alphas: [0]
  n_train: [10, 25, 100]
audit: true
