# 0 below x = 0.5 and 1 from there on, on [0, 1]
kind: step
noise: 0.1
noise_kind: gaussian  # or heavy, or growing
n_test: 1000
