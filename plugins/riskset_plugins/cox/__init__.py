"""Cox regression in NumPy and SciPy."""

from riskset_plugins.cox.model import Cox

__all__ = ["Cox"]
