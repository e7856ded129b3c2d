"""All speed cases."""

from collections.abc import Sequence
from fnmatch import fnmatch

import riskset as rs
from riskset.backend import listing, suggest
from riskset_validation.discovery import collect
from riskset_validation.speed.case import Case


def find_cases(names: Sequence[str]) -> list[Case]:
    """The cases with these names, or in these families ("cox" for every "cox-..."); by default all."""
    cases = {case.name: case for case in collect("speed", "CASES")}
    found: dict[str, Case] = {}
    for name in names or ["*"]:
        matches = {key: case for key, case in cases.items() if fnmatch(key, name) or fnmatch(key, f"{name}-*")}
        if not matches:
            raise rs.DataError(
                f"There is no speed case {name!r}.{suggest(name, cases)} There are: {listing(cases, 99)}."
            )
        found |= matches
    return list(found.values())
