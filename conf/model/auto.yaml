# For a table: the model that `fitsweep fit` selects, with a polynomial grid for reference.
family: auto
