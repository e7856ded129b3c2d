"""Cox regression in NumPy and SciPy."""

from riskset_plugins.cox.model import Cox
from riskset_plugins.cox.time_varying import TimeVaryingCox

__all__ = ["Cox", "TimeVaryingCox"]
