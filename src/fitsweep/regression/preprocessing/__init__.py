"""Steps that precede model selection: outliers, dependence between rows, imputation."""
