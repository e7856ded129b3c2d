"""Collecting what the modules of a package define, so that adding a module is all it takes."""

import pkgutil
from importlib import import_module
from typing import Any


def collect(package: str, name: str) -> list[Any]:
    """The items of every list called `name` in the modules of one of this package's subpackages."""
    parent = import_module(f"riskset_validation.{package}")
    modules = (import_module(f"{parent.__name__}.{found.name}") for found in pkgutil.iter_modules(parent.__path__))
    return [item for module in modules for item in getattr(module, name, ())]
