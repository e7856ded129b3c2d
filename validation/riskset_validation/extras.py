"""Optional packages, and the extra that installs each."""

from importlib import metadata
from importlib.util import find_spec

import riskset as rs

VALIDATION = ("lifelines", "sksurv", "statsmodels", "pebble", "loky", "cloudpickle")
REPORTED = ("riskset", "numpy", "scipy", "pandas", "numba", "lifelines", "scikit-survival", "statsmodels")


def require(*modules: str, extra: str = "validation") -> None:
    if absent := [module for module in modules or VALIDATION if find_spec(module) is None]:
        raise rs.PluginError(
            f"This needs riskset's extra {extra!r}, since {', '.join(absent)} cannot be imported. "
            f"In a clone of riskset, run: pip install '.[{extra}]'"
        )


def versions(*packages: str) -> dict[str, str]:
    """The versions of those of the usual packages, and of `packages`, that are installed."""
    found = {}
    for package in (*REPORTED, *packages):
        try:
            found[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            continue
    return found
