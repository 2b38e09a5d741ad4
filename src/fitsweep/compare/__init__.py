"""Comparison of two revisions of a project. docs/compare-commits.md describes the method."""
