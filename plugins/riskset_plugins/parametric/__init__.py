"""Models in which the time to the event has a distribution of a known form: standard families, and splines."""

import riskset as rs
from riskset_plugins.parametric.families import FAMILIES
from riskset_plugins.parametric.model import Parametric
from riskset_plugins.parametric.royston_parmar import RoystonParmar
from riskset_plugins.parametric.spline import SCALES

SPECS = [
    rs.ModelSpec("parametric", Parametric, search_space={"family": list(FAMILIES)}),
    rs.ModelSpec("royston-parmar", RoystonParmar, search_space={"df": [1, 2, 3, 4, 5], "scale": list(SCALES)}),
]

__all__ = ["SPECS", "Parametric", "RoystonParmar"]
