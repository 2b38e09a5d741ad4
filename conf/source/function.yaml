# Your own function of an array x. For f in conf/my_curve.py, write _target_: my_curve.f
kind: function
function:
  _target_: numpy.tanh  # other keys here are passed as keyword arguments
domain: [0, 1]
noise: 0.1
noise_kind: gaussian  # or heavy, or growing
n_test: 1000
