"""riskset's built-in fitting backends."""

from riskset_plugins.additive import Additive
from riskset_plugins.auto import Auto
from riskset_plugins.baselines import AalenJohansen, KaplanMeier
from riskset_plugins.boosting import BoostedTrees
from riskset_plugins.cox import Cox, TimeVaryingCox
from riskset_plugins.discrete_hazard import DiscreteHazard
from riskset_plugins.fine_gray import FineGray
from riskset_plugins.lasso import CoxLasso
from riskset_plugins.parametric import Parametric, RoystonParmar
from riskset_plugins.trees import IncidenceForest, SurvivalForest, SurvivalTree

__all__ = [
    "AalenJohansen",
    "Additive",
    "Auto",
    "BoostedTrees",
    "Cox",
    "CoxLasso",
    "DiscreteHazard",
    "FineGray",
    "IncidenceForest",
    "KaplanMeier",
    "Parametric",
    "RoystonParmar",
    "SurvivalForest",
    "SurvivalTree",
    "TimeVaryingCox",
]
