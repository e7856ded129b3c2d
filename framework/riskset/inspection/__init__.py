"""What any fitted model makes of its predictors, found by changing them and predicting again."""

from riskset.inspection.dependence import Dependence, partial_dependence
from riskset.inspection.importance import Importance, permutation_importance

__all__ = ["Dependence", "Importance", "partial_dependence", "permutation_importance"]
