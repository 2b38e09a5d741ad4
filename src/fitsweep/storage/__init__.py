"""Atomic writes, versioned file formats, and the paths of a project's files."""
