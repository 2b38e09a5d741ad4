"""A worked lesson on least squares. Every number in it is computed."""
