"""Additive models: a smooth effect for each number and shrunken effects for each category."""

import riskset as rs
from riskset_plugins.additive.model import Additive

SPECS = [rs.ModelSpec("additive", Additive, search_space={"scale": ["hazard", "odds"]})]

__all__ = ["SPECS", "Additive"]
