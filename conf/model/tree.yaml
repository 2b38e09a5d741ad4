_target_: sklearn.tree.DecisionTreeRegressor
grid:
  max_depth: [1, 2, 3, 4, 6, 8]
