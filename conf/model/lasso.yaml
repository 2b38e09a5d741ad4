# _target_ is any scikit-learn regressor. Keys beside _target_ are fixed, and those of grid are swept.
_target_: sklearn.linear_model.Lasso
max_iter: 5000
grid:
  alpha: [1.0e-3, 0.01, 0.1, 1, 10]
