"""riskset's built-in fitting backends."""

from riskset_plugins.baselines import KaplanMeier
from riskset_plugins.cox import Cox, TimeVaryingCox

__all__ = ["Cox", "KaplanMeier", "TimeVaryingCox"]
