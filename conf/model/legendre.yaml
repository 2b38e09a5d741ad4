basis: legendre
scale: null      # not used: the domain, or a table's training range, is mapped to [-1, 1]
intercept: free  # or penalised
