"""Models in which the time to the event has a distribution of a known form: standard families, and splines."""

import riskset as rs
from riskset_plugins.parametric.families import FAMILIES
from riskset_plugins.parametric.model import Parametric
from riskset_plugins.parametric.royston_parmar import RoystonParmar
from riskset_plugins.parametric.spline import SCALES

# The harness's known estimators, with the parameters that select each.
OF_FAMILIES = {"gompertz-ph" if family == "gompertz" else f"{family}-aft": {"family": family} for family in FAMILIES}
WITH_SHAPE = {f"{name}-shape": selected for name, selected in OF_FAMILIES.items() if name != "exponential-aft"}
OF_SPLINES = {
    f"royston-parmar-{scale}{form}": {"scale": scale, "df": 3} for form in ("", "-varying") for scale in SCALES
}

SPECS = [
    rs.ModelSpec("parametric", Parametric, OF_FAMILIES | WITH_SHAPE, search_space={"family": list(FAMILIES)}),
    rs.ModelSpec(
        "royston-parmar", RoystonParmar, OF_SPLINES, search_space={"df": [1, 2, 3, 4, 5], "scale": list(SCALES)}
    ),
]

__all__ = ["SPECS", "Parametric", "RoystonParmar"]
