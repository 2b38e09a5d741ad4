# 10 sin(pi x0 x1) + 20 (x2 - 0.5)^2 + 10 x3 + 5 x4 on the unit cube (Friedman, 1991)
kind: friedman
noise: 1.0
n_features: 10  # those after the first five have no effect
n_test: 1000
