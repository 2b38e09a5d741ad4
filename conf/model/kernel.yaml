# Kernel ridge regression. A length scale is in standard deviations of the features.
family: kernel
kernel: matern  # or gaussian
lengths: [0.3, 1, 3, 10, 30]
alphas: [1.0e-5, 1.0e-4, 1.0e-3, 0.01, 0.1, 1, 10]
