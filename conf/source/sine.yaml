# sin(2 pi x) + 1 on [0, 1]
kind: sine
noise: 0.1
noise_kind: gaussian  # or heavy, or growing
n_test: 1000
