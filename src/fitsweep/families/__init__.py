"""Model families, which share the interface in `protocol`."""
