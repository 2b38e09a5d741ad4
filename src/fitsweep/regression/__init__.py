"""One model fitted to all the rows of a table."""
