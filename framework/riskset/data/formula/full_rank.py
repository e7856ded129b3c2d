"""Which categories of a term keep an indicator for every level, so that no column repeats what others already give.

A category spans its reduced columns and the constant. So the term a:b spans four pieces: the constant, a, b and a:b,
each in reduced columns. A term takes the pieces that no earlier term has. Two of them that differ by one category,
such as a and a:b, are then joined by giving that category all its indicators. This is the rule of patsy and formulaic.
It gives R's columns wherever R's have full rank.
"""

from collections.abc import Iterator, Sequence
from itertools import product

from riskset.data.formula.contrasts import Coding
from riskset.errors import DataError

MAX_CATEGORIES_IN_TERM = 10

# For each factor that takes part: its position, and whether it has its reduced columns.
Piece = tuple[tuple[int, bool], ...]


def pieces_of_terms(terms: Sequence[Sequence[int]], codings: Sequence[Coding | None]) -> Iterator[list[Piece]]:
    """The pieces of each term. A term is the positions of its factors, and a numeric factor has no coding."""
    taken: set[frozenset[tuple[int, bool]]] = {frozenset()}
    for factors in terms:
        own = [piece for piece in _span(factors, codings) if frozenset(piece) not in taken]
        taken.update(map(frozenset, own))
        joined: list[Piece] = []
        for piece in sorted(own, key=len):
            joined = _add(joined, piece)
        yield [tuple((at, reduced or _has_own_columns(codings[at])) for at, reduced in piece) for piece in joined]


def _span(factors: Sequence[int], codings: Sequence[Coding | None]) -> Iterator[Piece]:
    categories = [at for at in factors if (coding := codings[at]) is not None and coding.use != "indicators"]
    if len(categories) > MAX_CATEGORIES_IN_TERM:
        raise DataError(f"A term crosses {len(categories)} categories, and the limit is {MAX_CATEGORIES_IN_TERM}.")
    for takes_part in product((True, False), repeat=len(categories)):
        absent = [at for at, present in zip(categories, takes_part, strict=True) if not present]
        yield tuple((at, at in categories) for at in factors if at not in absent)


def _add(pieces: list[Piece], new: Piece) -> list[Piece]:
    """Add a piece, joined to the first one that lacks just one of its reduced categories."""
    for old in pieces:
        lacking = set(new).difference(old)
        if len(new) == len(old) + 1 and len(lacking) == 1 and min(lacking)[1]:
            whole = tuple((at, reduced and (at, reduced) not in lacking) for at, reduced in new)
            rejoined: list[Piece] = []
            for piece in sorted([*(piece for piece in pieces if piece != old), whole], key=len):
                rejoined = _add(rejoined, piece)
            return rejoined
    return [*pieces, new]


def _has_own_columns(coding: Coding | None) -> bool:
    return coding is not None and coding.use == "reduced"
