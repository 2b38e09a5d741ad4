# @package _global_
defaults:
  - override /source: sine

title: More noise supports a lower degree
source:
  n_test: 300  # each scenario stores its own samples
factors:
  noise: [0.03, 0.1, 0.3]
grid:
  degrees: [1, 2, 3, 4, 5, 6, 7, 8, 9]
  alphas: [0]  # a penalty would let a high degree imitate a lower one
  n_train: [25, 50]  # at 100 rows, degree 5 is recommended at every noise level
