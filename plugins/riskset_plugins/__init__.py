"""riskset's built-in fitting backends."""

from riskset_plugins.baselines import KaplanMeier
from riskset_plugins.cox import Cox

__all__ = ["Cox", "KaplanMeier"]
