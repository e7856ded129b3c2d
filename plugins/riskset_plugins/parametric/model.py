"""Regression on the parameters of a standard family."""

from collections.abc import Sequence
from typing import Any

import riskset as rs
from riskset.backend import ColumnsByParameter, Family, FullLikelihoodModel, check_choice, check_family
from riskset_plugins.parametric.families import FAMILIES

# Those of flexsurv's names whose nearest spelling here is another family.
OTHER_NAMES = {"gengamma": "generalized-gamma", "llogis": "loglogistic", "lnorm": "lognormal", "exp": "exponential"}


class Parametric(FullLikelihoodModel):
    """The time to the event has a distribution of one family, fitted by maximum likelihood.

    The predictors act on the family's location. Their coefficients are log time ratios, but for the Gompertz family log
    hazard ratios. Each stratum has its own location and shape.

    Args:
        family: "exponential", "weibull", "lognormal", "loglogistic", "gompertz", "gamma" or "generalized-gamma"; or a
            `riskset.backend.Family` of your own.
        shape: A formula for predictors that act on the shape too, such as "arm".
    """

    family: str | Family = "weibull"
    shape: str | None = None

    @property
    def second_formula(self) -> str | None:
        return self.shape

    def families(self, X: rs.Design, y: rs.Outcome) -> Sequence[Family]:
        if isinstance(self.family, Family):
            check_family(family := self.family)
        elif isinstance(self.family, type):
            raise rs.DataError(f"family takes an instance, as in {self.family.__name__}(), and not the class.")
        elif isinstance(self.family, str) and self.family in OTHER_NAMES:
            raise rs.DataError(f"The family {self.family!r} is called {OTHER_NAMES[self.family]!r} here.")
        else:
            check_choice("family", self.family, FAMILIES)
            family = FAMILIES[self.family]
        if self.shape is not None and len(family.parameters) == 1:
            raise rs.DataError(f"The {family.name} family has no shape, so it takes no shape=. The Weibull has one.")
        return [family] * X.n_strata

    def columns_by_parameter(self, X: Any, family: Family) -> ColumnsByParameter:
        count = len(family.parameters)
        return [X.matrix, X.second, *[X.matrix[:, :0]] * count][:count]

    def column_names(self, family: Family) -> Sequence[Sequence[str]]:
        names = [self.columns_] if self.second_encoder_ is None else [self.columns_, self.second_encoder_.columns]
        return names + [()] * (len(family.parameters) - len(names))
