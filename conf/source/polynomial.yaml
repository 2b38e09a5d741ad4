kind: polynomial
coefficients: [0, -3, 0, 4]  # in rising powers
domain: [-1, 1]
noise: 0.1
noise_kind: gaussian  # or heavy, or growing
n_test: 1000
