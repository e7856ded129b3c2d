"""All speed cases."""

from collections.abc import Sequence
from fnmatch import fnmatch

import riskset as rs
from riskset.backend import listing, suggest
from riskset_validation.speed import cox
from riskset_validation.speed.case import Case

CASES = {case.name: case for module in (cox,) for case in module.CASES}


def find_cases(names: Sequence[str]) -> list[Case]:
    """The cases with these names, or in these families ("cox" for every "cox-..."); by default all."""
    found: dict[str, Case] = {}
    for name in names or ["*"]:
        matches = {key: case for key, case in CASES.items() if fnmatch(key, name) or fnmatch(key, f"{name}-*")}
        if not matches:
            raise rs.DataError(
                f"There is no speed case {name!r}.{suggest(name, CASES)} There are: {listing(CASES, 99)}."
            )
        found |= matches
    return list(found.values())
