# configure resolves conf/ and params.yaml into data/config/NAME.json. Each later stage tracks only
# its own keys of that file, so an edit reruns only what it affects.
# Outputs with `cache: false` are small and kept in git. `persist` keeps them if a stage fails.
# DVC rewrites dvc.lock after every stage, so each dependency costs time. Only fit lists its
# packages; the cheap stages depend on all of src/.
stages:
  configure:
    cmd: python src/stage.py configure
    params:
      - params.yaml:  # all of it, so that a mistyped key is noticed
    outs:
      - data/config: {cache: false, persist: true}
    deps:
      - conf
      - data/tables
      - src

  generate:
    foreach: ${studies}
    do:
      cmd: python src/stage.py generate ${key}
      params:
        - data/config/${key}.json: [source, seeds, grid.n_train]
      outs:
        - data/samples/${key}.npz
      deps:
        - src

  fit:
    foreach: ${studies}
    do:
      cmd: python src/stage.py fit ${key}
      params:
        - data/config/${key}.json: [source, seeds, grid, model]
      outs:
        - data/models/${key}
      deps:
        - data/samples/${key}.npz
        - src/fitsweep/config
        - src/fitsweep/curves
        - src/fitsweep/families
        - src/fitsweep/pipeline
        - src/fitsweep/regression
        - src/fitsweep/sources
        - src/fitsweep/storage
        - src/fitsweep/study
        - src/fitsweep/tables
        - src/fitsweep/__init__.py
        - src/fitsweep/core

  evaluate:
    foreach: ${studies}
    do:
      cmd: python src/stage.py evaluate ${key}
      params:
        - data/config/${key}.json: [tolerance, audit]
      outs:
        - data/scores/${key}.npz
        - data/findings/${key}.npz
        - reports/${key}/study.json: {cache: false, persist: true}
      metrics:
        - reports/${key}/metrics.json: {cache: false, persist: true}
      plots:
        - reports/${key}/summary.csv:
            {cache: false, persist: true, template: scatter, x_label: cell, y: test_mse_log_mean}
        - reports/${key}/recommendations.csv:
            {cache: false, persist: true, template: scatter, x: n_train, y: test_mse_mean}
      deps:
        - data/samples/${key}.npz
        - data/models/${key}  # changes with the code that fit lists

  report:
    foreach: ${studies}
    do:
      cmd: python src/stage.py report ${key}
      params:
        - data/config/${key}.json: [title, style]
      outs:
        - data/sections/${key}.json
        - reports/${key}/figures
      deps:
        - data/findings/${key}.npz
        - reports/${key}/study.json
        - src

  least_squares:
    cmd: python src/stage.py least_squares
    params:
      - data/config/least_squares.json: [style]
    outs:
      - data/sections/least_squares.json
      - reports/least_squares/figures
    deps:
      - src

  index:
    cmd: python src/stage.py index
    params: [studies, readme_figures]
    outs:
      - reports/index.html
      - reports/readme: {cache: false, persist: true}
    deps:
      - data/sections
      - src
