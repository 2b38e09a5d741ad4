# The defaults of every study. A file in study/ overrides them; see docs/configuration.md.
defaults:
  - _self_
  - source: sine
  - model: polynomial
  - style: screen
  - study@_global_: null

title: null      # the study's name, unless given
seeds: null      # as in params.yaml, unless given
grid:            # for a table, null chooses values from the data
  degrees: null  # these two are a polynomial's; another model has its grid in its own file
  alphas: null
  n_train: null
methods: null    # several models, by name, instead of model
factors: null    # levels of the source's arguments, such as {noise: [0.1, 0.3]}
metrics: null    # scores beside the MSE, such as {mae: {_target_: ...}}
tolerance: 0.01  # recommend the simplest model within this fraction of the lowest mean test MSE
audit: false     # also evaluate each model selection rule, on every seed
