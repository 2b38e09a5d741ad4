basis: monomial
scale: null      # minmax, symmetric, standard or none; null is minmax for a table, else none
intercept: free  # or penalised, or none
