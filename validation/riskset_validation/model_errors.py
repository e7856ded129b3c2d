"""Errors raised during a check: whether a model's own code raised one, and where."""

import traceback
from types import FrameType

import riskset as rs


def raised_by_a_model(error: BaseException) -> bool:
    """Whether the error passed through a model's own method. If not, riskset refused the question on its behalf."""
    return bool(_places_in_models(error))


def describe_error(error: BaseException) -> str:
    """The error, and the last line of a model's own methods that it passed through."""
    where = ""
    if places := _places_in_models(error):
        frame, line = places[-1]
        where = f" in {frame.f_code.co_qualname}, line {line}"
    hint = " The model must not change its inputs in place; work on a copy." if "read-only" in str(error) else ""
    return f"Raised {type(error).__name__}{where}: {error}{hint}"


def _places_in_models(error: BaseException) -> list[tuple[FrameType, int]]:
    return [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if isinstance(frame.f_locals.get("self"), rs.Model) and not frame.f_globals["__name__"].startswith("riskset.")
    ]
