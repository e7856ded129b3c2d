"""Other libraries' estimators as riskset models."""

from riskset.compose.wrapping.base import Wrapped
from riskset.compose.wrapping.classes import wrap

__all__ = ["Wrapped", "wrap"]
