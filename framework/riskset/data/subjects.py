"""The start/stop rows of one subject: which follow each other, and whether they fit together."""

import numpy as np

from riskset.data.columns import plain
from riskset.errors import DataError, name_rows
from riskset.numerics.arrays import Array, Bools, Ints, sort_values

# The distinct labels of a column, and each row's position among them.
Labelled = tuple[Array, Ints]


def consecutive_rows(subject: Labelled | None, rank: Ints) -> tuple[Ints, Ints]:
    """Each pair of rows of one subject that follow each other by the `rank` of their times, as (earlier, later)."""
    if subject is None or len(rank) == 0:
        return np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp)
    codes = subject[1]
    _, order = sort_values(codes * (rank.max() + 1) + rank)
    same = codes[order[1:]] == codes[order[:-1]]
    return order[:-1][same], order[1:][same]


def check_subjects(
    subject: Labelled, pairs: tuple[Ints, Ints], rank: Ints, entry_rank: Ints | None, cluster: Labelled | None
) -> None:
    """Refuse consecutive rows, the `pairs`, that overlap in time or lie in different clusters."""
    earlier, later = pairs

    def refuse(faulty: Bools, fault: str) -> None:
        if faulty.any():
            pair = np.array([earlier[faulty][0], later[faulty][0]])
            raise DataError(f"For subject {plain(subject[0][subject[1][pair[0]]])!r}, {name_rows(pair)} {fault}")

    refuse(
        np.full(len(later), True) if entry_rank is None else entry_rank[later] < rank[earlier],
        "overlap in time. Give a subject's rows (entry, time] intervals that follow one another, or pass cluster= "
        "instead of subject= for rows that are at risk together.",
    )
    if cluster is not None:
        refuse(
            cluster[1][earlier] != cluster[1][later], "lie in different clusters. A cluster must hold whole subjects."
        )


def without_gaps(labelled: Labelled) -> Ints:
    """Each row's label, numbered from 0 among those that occur."""
    labels, codes = labelled
    return (np.cumsum(np.bincount(codes, minlength=len(labels)) > 0) - 1)[codes]
