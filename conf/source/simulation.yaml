# Your own generator. For f in conf/my_code.py, write _target_: my_code.f
kind: simulation
draw:
  _target_: null  # draw(rng, n) gives (X, y); other keys here are passed as keyword arguments
truth: null       # {_target_: ...}; truth(X) gives y without its noise, for bias and variance
setup: null       # {_target_: ...}; setup(rng) gives a dict of per-trial parameters
n_test: 1000
