"""Learning how much to shrink and smooth each effect, from the likelihood itself.

The coefficients β of group g have independent normal priors of variance vᵍ, which is a penalty ‖βᵍ‖² / 2vᵍ. With V the
inverse of the penalised information, the group's effective degrees of freedom are edfᵍ = Σⱼ (1 − Vⱼⱼ / vᵍ). The
marginal likelihood is highest where vᵍ = ‖βᵍ‖² / edfᵍ (Wood and Fasiolo 2017, Biometrics 73, 1071-1081). With few
events that is erratic, so each variance is drawn towards that of its kind, with the weight of one degree of freedom:

    vᵍ = (‖βᵍ‖² + v₀) / (edfᵍ + 1).

v₀ is the harmonic mean of that kind's variances and of a usual one. It follows the small variances, so one strongly
curved effect does not loosen all the others.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.backend import Floats, Ints, Objective, invert, newton, sum_by

# By kind: linear, curved and categorical. The first is that of a log ratio for one standard deviation.
USUAL_VARIANCES = np.array([0.02, 0.004, 0.05])
MAX_ROUNDS, UPDATES_IN_A_ROUND, POOLING_STEPS, MAX_HALVINGS = 10, 3, 3, 30
# The rounds end when no effective degrees of freedom move by more than this.
SETTLED = 0.02


@dataclass(frozen=True)
class Priors:
    """Which variance each parameter has. The parameters begin with any of the baseline, whose penalties are fixed.

    Attributes:
        group: For each of the other parameters, its group.
        kind: For each group, its kind.
    """

    baseline_penalty: Floats
    group: Ints
    kind: Ints

    def penalty(self, variances: Floats) -> Floats:
        return np.append(self.baseline_penalty, 1 / variances[self.group])

    def degrees_of_freedom(self, covariance: Floats, variances: Floats) -> Floats:
        """For each parameter past the baseline's, its share of the effective degrees of freedom."""
        return np.maximum(1 - covariance.diagonal()[len(self.baseline_penalty) :] / variances[self.group], 0)

    def updated(self, parameters: Floats, edf: Floats) -> Floats:
        """Each vᵍ = (‖βᵍ‖² + v₀) / (edfᵍ + 1). v₀, here `pooled`, depends on them, so it is iterated."""
        squares = sum_by(self.group, parameters[len(self.baseline_penalty) :] ** 2, len(self.kind))
        edf = sum_by(self.group, edf, len(self.kind))
        pooled, counts = USUAL_VARIANCES, np.bincount(self.kind, minlength=len(USUAL_VARIANCES))
        for _ in range(POOLING_STEPS):
            precisions = (edf + 1) / (squares + pooled[self.kind])
            pooled = (counts + 1) / (sum_by(self.kind, precisions, len(counts)) + 1 / USUAL_VARIANCES)
        return (squares + pooled[self.kind]) / (edf + 1)


def learn_variances(objective: Objective[Any], priors: Priors) -> tuple[Floats, Floats]:
    """Each group's variance, and parameters near the maximum that goes with them.

    A round takes the log likelihood to be quadratic, updates the variances a few times, and then takes a Newton step.
    """
    variances = USUAL_VARIANCES[priors.kind]
    parameters = np.zeros(len(priors.penalty(variances)))
    point, edf = objective.at(parameters), np.full(len(priors.group), np.inf)
    for _ in range(MAX_ROUNDS):
        information, last_edf = objective.curvature(point), edf
        # With information I, score U and penalties P, the quadratic's penalised maximum is (I + P)⁻¹(Iβ + U).
        pull = information @ parameters + objective.gradient(point)
        try:
            for _ in range(UPDATES_IN_A_ROUND):
                penalty = priors.penalty(variances)
                covariance = invert(information + np.diag(penalty))
                target, edf = covariance @ pull, priors.degrees_of_freedom(covariance, variances)
                variances = priors.updated(target, edf)
        except np.linalg.LinAlgError:  # The likelihood is not concave here, which `newton` can cope with.
            found = newton(objective, parameters, penalty, max_iter=5)
            parameters, point = found.parameters, found.point
            continue
        parameters, point = _step_towards(objective, point, parameters, target, penalty)
        if np.abs(sum_by(priors.group, edf - last_edf, len(priors.kind))).max(initial=0) < SETTLED:
            break
    return variances, parameters


@np.errstate(all="ignore")
def _step_towards(
    objective: Objective[Any], point: Any, parameters: Floats, target: Floats, penalty: Floats
) -> tuple[Floats, Any]:
    """The parameters and the point after the first of ever shorter steps that is no worse."""
    floor = objective.value(point) - penalty @ parameters**2 / 2 - 1e-9 * objective.scale(point)
    for share in 0.5 ** np.arange(MAX_HALVINGS):
        trial = parameters + share * (target - parameters)
        if objective.value(moved := objective.at(trial)) - penalty @ trial**2 / 2 >= floor:
            return trial, moved
    return parameters, point
