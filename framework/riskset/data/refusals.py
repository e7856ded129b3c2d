"""The questions that an outcome rules out, each with the call that does answer them."""

from typing import Any

from riskset.data.outcome import Outcome
from riskset.errors import DataError, EstimandError, listing
from riskset.numerics.arrays import Bools


def require_events(event: Bools) -> None:
    """Refuse to model the effect of predictors on an event that nobody has had."""
    if not event.any():
        raise DataError("The outcome has no events, so there is no hazard to model. Check the event coding.")


def require_one_cause(y: Outcome, hazard_call: str, incidence_call: str) -> None:
    """Refuse to describe several causes by one hazard."""
    if len(y.causes) > 1:
        raise EstimandError(
            f"The outcome has {len(y.causes)} causes ({listing(y.causes)}), so one hazard cannot describe it. "
            f"Use {hazard_call.format(y=f'y.for_cause({y.causes[0]!r})')} for a cause-specific hazard, "
            f"{incidence_call} for cumulative incidence, or y.any_cause() to pool the causes."
        )


def one_cause_is_no_probability(cause: Any, competing: tuple[Any, ...], incidence_call: str) -> EstimandError:
    return EstimandError(
        f"This is the cause-specific hazard of {cause!r} alone. It gives no probability: treating "
        f"{listing([repr(other) for other in competing])} as censoring overstates the risk, since those "
        f"subjects can no longer have the event. Use {incidence_call} for the cumulative incidence, or "
        "y.any_cause() for event-free survival."
    )


def recurrent_events_have_no_survival(hazard_call: str) -> EstimandError:
    return EstimandError(
        "Some rows follow an event of their own subject, so this is a rate of recurrent events and no survival "
        f"curve follows from it. Use {hazard_call} for the expected number of events, or keep each subject's "
        "rows up to the first event."
    )
