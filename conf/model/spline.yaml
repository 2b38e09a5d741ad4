# A sum of cubic splines. alpha penalises curvature, so a large one gives a line.
family: spline
knots: [2, 4, 8, 16]
alphas: [1.0e-4, 0.01, 0.1, 1, 10, 1000]
