"""Model files: a zip of JSON and arrays, with no pickle. Loading runs no code from the file."""

from riskset.io.model_files.archive import load, save

__all__ = ["load", "save"]
