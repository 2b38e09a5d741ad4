seeds: 1000

# The files of conf/study/ to run, with any overrides, such as {grid: {alphas: [0, 0.1]}}.
studies:
  sine_degree: {}
  sine_ridge: {}
  sine_grid: {}
  sine_noise: {}
  double_descent: {}
  methods: {}
  glucose: {}
  diabetes: {}

# Parallelism. Neither key changes a result, so neither refits anything.
workers: auto    # or a number of local cores
scheduler: null  # or the address of a Dask scheduler

# Copied to reports/readme/, which git keeps.
readme_figures:
  - sine_degree/curves_by_degree
  - methods/methods
  - glucose/model
