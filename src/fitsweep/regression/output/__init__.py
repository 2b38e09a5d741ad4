"""Descriptions, equations and files of a fitted model."""
