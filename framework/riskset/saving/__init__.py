"""Model files: a zip of JSON and arrays, with no pickle. Loading runs no code from the file."""

from riskset.saving.archive import load, save

__all__ = ["load", "save"]
