"""Search spaces: the values or the distribution of each tuned parameter, and the candidates drawn from them."""

import itertools
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import listing
from riskset_validation.benchmark.config import check_keys, parameter_value

KINDS = ("uniform", "log_uniform", "integer", "log_integer")
# Draws that repeat a candidate are made again, but a few whole numbers may have no new candidate to give.
DRAWS_PER_CANDIDATE = 20


@dataclass(frozen=True)
class SearchDistribution:
    """A parameter's distribution. `description` tells it from any other, so that a resumed run notices a change."""

    description: str
    draw: Callable[[np.random.Generator], Any]


SearchSpace = Mapping[str, Sequence[Any] | SearchDistribution]


def read_values(given: Any, where: str) -> list[Any] | SearchDistribution:
    """One parameter's entry in a search space.

    Args:
        given: A list; a table such as {"log_uniform": [low, high]}; or a distribution of scipy.stats.
    """
    if isinstance(given, Mapping):
        return _read_range(given, where)
    if hasattr(given, "rvs") or (hasattr(given, "sample") and hasattr(given, "icdf")):
        return _read_scipy(given, where)
    if not isinstance(given, list | tuple | range | np.ndarray) or len(given) == 0:
        raise rs.DataError(
            f"{where} must be a list of values, or a distribution such as {{ log_uniform = [0.001, 1] }}, "
            f"not {given!r}."
        )
    return [parameter_value(value) for value in given]


def draw_candidates(space: SearchSpace, limit: int, seed: int) -> list[dict[str, Any]]:
    """Up to `limit` different settings of the parameters. They depend on nothing but these arguments."""
    random = np.random.default_rng(seed)
    lists = {name: values for name, values in space.items() if not isinstance(values, SearchDistribution)}
    if len(lists) == len(space):
        return _from_grid(lists, limit, random)
    found: dict[str, dict[str, Any]] = {}
    for _ in range(DRAWS_PER_CANDIDATE * limit):
        candidate = {name: _draw(values, random) for name, values in space.items()}
        found[repr(candidate)] = candidate
        if len(found) == limit:
            break
    return list(found.values())


def _draw(values: Sequence[Any] | SearchDistribution, random: np.random.Generator) -> Any:
    return values.draw(random) if isinstance(values, SearchDistribution) else values[int(random.integers(len(values)))]


def _from_grid(lists: Mapping[str, Sequence[Any]], limit: int, random: np.random.Generator) -> list[dict[str, Any]]:
    """The whole grid, or `limit` different points of it."""
    sizes = [len(values) for values in lists.values()]
    if math.prod(sizes) <= limit:
        return [dict(zip(lists, point, strict=True)) for point in itertools.product(*lists.values())]
    drawn = set[tuple[int, ...]]()
    while len(drawn) < limit:
        drawn.add(tuple(random.integers(sizes).tolist()))
    return [{name: lists[name][j] for name, j in zip(lists, point, strict=True)} for point in sorted(drawn)]


def _read_range(table: Mapping[str, Any], where: str) -> SearchDistribution:
    if len(check_keys(table, KINDS, where)) != 1:
        raise rs.DataError(f"{where} must have exactly one of the keys {listing(KINDS)}.")
    ((kind, ends),) = table.items()
    whole = kind.endswith("integer")
    is_pair = isinstance(ends, list | tuple) and len(ends) == 2
    if not is_pair or not all(_is_number(end, whole) for end in ends) or ends[0] >= ends[1]:
        numbers = "whole numbers" if whole else "finite numbers"
        raise rs.DataError(f"In {where}, {kind} takes two {numbers} [low, high] with low below high, not {ends!r}.")
    low, high = (int(end) if whole else float(end) for end in ends)
    if kind.startswith("log") and low <= 0:
        raise rs.DataError(f"In {where}, {kind} must start above 0, since it is even on a log scale. Got {ends!r}.")
    return SearchDistribution(f"{kind} from {low} to {high}", partial(_draw_in_range, kind, low, high))


def _is_number(value: Any, whole: bool) -> bool:
    return isinstance(value, Integral if whole else Real) and not isinstance(value, bool) and math.isfinite(value)


def _draw_in_range(kind: str, low: float, high: float, random: np.random.Generator) -> float:
    """Whole numbers include both ends. For log_integer, P(k) is proportional to log((k + 1) / k)."""
    whole = kind.endswith("integer")
    end = high + 1 if whole else high
    if kind.startswith("log"):
        value = math.exp(random.uniform(math.log(low), math.log(end)))
    else:
        value = random.uniform(low, end)
    return min(max(math.floor(value) if whole else value, low), high)  # exp(log(x)) can miss x by a rounding error.


def _read_scipy(distribution: Any, where: str) -> SearchDistribution:
    """SciPy's objects do not print their parameters, so one is known by its draws from a fixed seed."""
    draw = partial(_draw_from_scipy, distribution)
    try:
        first, again = ([draw(random) for _ in range(100)] for random in map(np.random.default_rng, (0, 0)))
    except (TypeError, ValueError) as error:
        raise rs.DataError(
            f"No value can be drawn from {where}: {error} Give the distribution valid parameters, as in "
            "scipy.stats.loguniform(0.001, 1)."
        ) from None
    if repr(first) != repr(again):
        raise rs.DataError(f"{where} ignores the random_state that it is given, so the search could not be repeated.")
    name = getattr(getattr(distribution, "dist", None), "name", type(distribution).__name__)
    return SearchDistribution(f"{name}#{zlib.crc32(repr(first).encode()):08x}", draw)


def _draw_from_scipy(distribution: Any, random: np.random.Generator) -> Any:
    if hasattr(distribution, "rvs"):
        return parameter_value(distribution.rvs(random_state=random))
    return parameter_value(distribution.sample(rng=random))
