"""Modules that all packages share."""
