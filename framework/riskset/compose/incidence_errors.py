"""Standard errors of the incidences and the event-free survival that follow from cause-specific hazards.

They are the infinitesimal jackknife, by the chain rule. A training row moves each step of each cause's hazard, which
that cause's model knows; and each step moves the probability, which `state_sensitivity` gives. The variance is the sum
of the squared totals over rows, or over clusters. Parametric hazards need only the covariance of all their parameters.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from riskset.counting.state_sensitivity import state_sensitivity
from riskset.data.outcome import Outcome
from riskset.data.table import Table
from riskset.errors import DataError
from riskset.models.cause_specific import CauseSpecificInterface, steps_by_cause
from riskset.models.composed import PartDesigns
from riskset.models.interface import interface_of
from riskset.numerics.arrays import Floats, row_blocks, sum_by

MAX_INFLUENCE_CELLS = 10**10


def joint_covariance(models: Mapping[Any, Any], X: Table, y: Outcome) -> Floats | None:
    """The covariance of the parameters of every cause's model, in order; None unless they are all parametric.

    The likelihood is a product over the causes, so their estimates are independent. That fails where the variance has
    to be robust. The sandwich then spans the causes, and is made from each cluster's influence on them all.
    """
    own: list[Any] = [interface_of(model).parameter_covariance() for model in models.values()]
    if not own or any(covariance is None for covariance in own):
        return None
    from scipy.linalg import block_diag

    joint = block_diag(*own)
    robust = {cause: model for cause, model in models.items() if model.robust_}
    if len(robust) > 1:
        influence = np.hstack([model.cluster_influence(X, y.for_cause(cause)) for cause, model in robust.items()])
        is_robust = np.repeat([cause in robust for cause in models], [len(covariance) for covariance in own])
        joint[np.ix_(is_robust, is_robust)] = influence.T @ influence
    return joint


def standard_errors(
    interface: CauseSpecificInterface, state: int, design: PartDesigns, times: Floats, given: Floats | None
) -> Floats:
    """Rows × times, for survival (state 0) or for the incidence of cause number `state`."""
    training_rows = interface.model.training_.rows
    if len(design) * len(times) * training_rows > MAX_INFLUENCE_CELLS:
        raise DataError(
            f"Intervals for {len(design):,} rows at {len(times):,} times each need a pass over the "
            f"{training_rows:,} training rows, and the limit is {MAX_INFLUENCE_CELLS:.0e} for the product. "
            "Ask for fewer rows, or for the times that you need with times=."
        )
    variance = np.empty((len(design), len(times)))
    for i in range(len(design)):
        variance[i] = _variance(interface, state, design[i : i + 1], times, None if given is None else given[[i]])
    return np.sqrt(variance)


def _variance(
    interface: CauseSpecificInterface, state: int, row: PartDesigns, times: Floats, given: Floats | None
) -> Floats:
    from riskset.counting.product_integral import step_through

    model, exponential = interface.model, interface.is_exponential
    grid = interface.step_times(row, times[-1])
    steps = steps_by_cause(interface.hazards_by_cause(row, grid, given))
    states = step_through(steps, np.ones((len(model.causes_), 1)), exponential, np.arange(len(grid) + 1))[..., 0]
    passed, variance = np.searchsorted(grid, times, side="right"), np.empty(len(times))
    for block in row_blocks(len(passed), model.training_.rows, 2**19):
        sensitivity = state_sensitivity(steps[..., 0], states, state, passed[block], exponential)
        if given is not None:
            sensitivity[:, grid <= given[0]] = 0
        influence = np.zeros((model.training_.rows, len(passed[block])))
        for cause, source in model.influences_.items():
            influence += source.on(row.parts[cause].design, grid, sensitivity[model.causes_.index(cause)])
        if model.clusters_ is not None:
            influence = sum_by(model.clusters_, influence, int(model.clusters_.max()) + 1)
        variance[block] = np.einsum("ij,ij->j", influence, influence)
    return variance
