"""Composition and validation of study settings from conf/, params.yaml and overrides."""
