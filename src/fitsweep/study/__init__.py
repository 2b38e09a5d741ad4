"""Monte Carlo studies of any family on any source: fitting, statistics and stored results."""
