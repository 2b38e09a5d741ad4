# 1 / (1 + 25 x^2) on [-1, 1]
kind: runge
noise: 0.1
noise_kind: gaussian  # or heavy, or growing
n_test: 1000
