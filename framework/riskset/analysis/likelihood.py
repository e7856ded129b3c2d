"""How likely a fitted model finds what was seen. This is the one score that interval-censored outcomes allow."""

from functools import partial
from typing import Any

import numpy as np

from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.data.table import as_table
from riskset.errors import DataError, EstimandError, listing
from riskset.estimands import Quantity
from riskset.metrics.likelihood import mean_log_likelihood
from riskset.metrics.result import Metric
from riskset.models.base import Model
from riskset.models.convergence import warn_if_not_converged
from riskset.models.hazard import HazardInterface
from riskset.models.inputs import inputs_of, restore_rows
from riskset.models.interface import at_own_time, interface_of
from riskset.models.training import incomplete_rows, warn_of_gaps
from riskset.numerics.arrays import Floats


def log_likelihood(model: Model, X: Any, y: Any) -> Metric:
    """The weighted mean over subjects of the log likelihood of what was seen. Higher is better.

    A row contributes the logarithm of

        an event at the time t           h(t) S(t) / S(entry)
        an event in (lower, upper]       (S(lower) − S(upper)) / S(entry)
        right censoring at t             S(t) / S(entry)

    as in Klein and Moeschberger (2003), section 3.5. A subject's start/stop rows are summed. Curves are carried on past
    the model's follow-up. A density depends on the unit of time, but the difference between two models does not.

    Args:
        model: A fitted `HazardModel`. Exact times need one with smooth curves. For a model of one of several causes,
            the result is that cause's factor of the likelihood.
    """
    if not isinstance(model, Model):
        raise DataError(f"log_likelihood takes a fitted riskset model first, not a {type(model).__name__}.")
    y = inputs_of(model).outcome_to_score(y)
    table, gaps = inputs_of(model).match(as_table(X, y))
    warn_of_gaps(gaps, "were left out")
    warn_if_not_converged(model)
    complete = ~incomplete_rows(gaps, len(y))
    if not y.weight[complete].any():
        raise DataError("X has no row that the model can predict for.")
    if not complete.all():
        table, y = table[complete], y[complete]
    return mean_log_likelihood(y, log_likelihood_of_rows(model, table, y))


def log_likelihood_of_rows(model: Model, X: Any, y: Outcome) -> Floats:
    """Each row's log likelihood, unweighted; NaN where the model cannot predict.

    It is computed from hazards and never from S, which would round to 0 or 1 in the tails:
    log(S(lower) − S(upper)) = −H(lower) + log(1 − exp(−(H(upper) − H(lower)))).
    """
    interface = require_likelihood(model, y)
    design, complete = inputs_of(model).encode(X)
    y = y if complete.all() else y[complete]
    result = -_hazard_between(interface, design, y.entry if y.has_entry else None, y.lower)
    possible = np.isfinite(result)
    with np.errstate(divide="ignore"):
        if (rows := y.in_interval & possible).any():
            within = _hazard_between(interface, design[rows], y.lower[rows], y.upper[rows])
            result[rows] += np.log(-np.expm1(-within))
        if (rows := y.event & ~y.in_interval & possible & (y.weight > 0)).any():
            rate = interface.values_by_row(Quantity.HAZARD, design[rows], y.time[rows, None], None, None)
            result[rows] += np.log(rate[:, 0])
    return restore_rows(result, complete)


def require_likelihood(model: Model, y: Outcome) -> HazardInterface:
    """Raise unless a model of this kind, fitted or not, gives this outcome a likelihood; and return its interface."""
    interface, name = interface_of(model), type(model).__name__
    if not isinstance(interface, HazardInterface):
        raise EstimandError(
            f"The log likelihood is for a model of one hazard, and {name} is none. With several causes, score a "
            "hazard model of each on y.for_cause(k), and add the results."
        )
    if len(y.causes) > 1:
        raise EstimandError(
            f"The outcome has {len(y.causes)} causes ({listing(y.causes)}), and this model describes one hazard. Score "
            "it on y.for_cause(k) or y.any_cause(), as it was fitted."
        )
    if not model.smooth and (exact := y.event & ~y.in_interval & (y.weight > 0)).any():
        raise EstimandError(
            f"The likelihood of an exact time is a density, and the curves of {name} are steps, which have none. "
            f'{exact.sum():,} of the events have exact times. Use a model with smooth curves, such as "parametric" or '
            '"royston-parmar"; or, if all the times are exact, the metric "integrated_brier".'
        )
    return interface


def _hazard_between(interface: HazardInterface, design: Design, since: Floats | None, until: Floats) -> Floats:
    """−log S(until) / S(since) for each row, at its own times. It is infinite where S(since) is 0."""
    model = interface.model
    if not model.smooth:  # Past the end of follow-up a step curve holds its last value, whatever the backend would say.
        end = model.training_.follow_up.max()
        since = None if since is None else np.minimum(model.training_.own_times(since), end)
        until = np.minimum(model.training_.own_times(until), end)
    if len(design) == 0:
        return np.empty(0)
    if interface.has_shortcut("_hazard_since"):
        return interface.values_by_row(Quantity.CUMULATIVE_HAZARD, design, until[:, None], None, since)[:, 0]
    # Only for steps can −log S differ from H, as Kaplan-Meier does from Nelson-Aalen.
    from_start = partial(interface.hazard, given=None, of_survival=not model.smooth)
    total = at_own_time(from_start, design, until)
    if since is None:
        return total
    before = at_own_time(from_start, design, since)
    return np.maximum(total - np.where(np.isinf(before), 0, before), 0)
