# Nonlinear least squares. The keys start, fix, bounds, by and shared are in docs/curves.md.
family: curve
curve: logistic4  # a name, or an expression such as a*exp(-k*x) + c
curves: null  # a list of them to compare, in place of curve
