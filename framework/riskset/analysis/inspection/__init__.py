"""What any fitted model makes of its predictors, found by changing them and predicting again."""

from riskset.analysis.inspection.dependence import Dependence, partial_dependence
from riskset.analysis.inspection.importance import Importance, permutation_importance

__all__ = ["Dependence", "Importance", "partial_dependence", "permutation_importance"]
