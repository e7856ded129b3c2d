"""The warning that a model which did not converge gives whenever it predicts."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from riskset.errors import FitWarning, warn

if TYPE_CHECKING:
    from riskset.models.base import Model

# Unlike a warning filter, a context variable belongs to one thread.
_is_reported: ContextVar[bool] = ContextVar("convergence_is_reported", default=False)


def warn_if_not_converged(model: "Model") -> None:
    """Warn if `converged_` is false. The fit warned too, but may have been made long ago."""
    if not _is_reported.get() and not model.converged_:
        warn(
            f"This {type(model).__name__} did not converge when it was fitted, so its predictions may be far too "
            "extreme. Fit it again to see why, or look at its summary().",
            FitWarning,
        )


@contextmanager
def convergence_already_reported() -> Iterator[None]:
    """Predict without that warning, for code that has just fitted the model or has warned once already."""
    token = _is_reported.set(True)
    try:
        yield
    finally:
        _is_reported.reset(token)
