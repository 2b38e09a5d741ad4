"""The models that compete for a table, behind one protocol."""
