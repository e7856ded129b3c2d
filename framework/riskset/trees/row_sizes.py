"""How many subjects each row stands for, so that trees do not depend on how follow-up is cut into rows."""

import numpy as np

from riskset.data.outcome import Outcome
from riskset.numerics.arrays import Floats, sum_by


def counts_rows(y: Outcome) -> bool:
    """Whether the weights are whole numbers, and so count copies of their rows, as in R."""
    return not (y.weight % 1).any()


def subject_shares(y: Outcome) -> Floats:
    """Each row's share of its subject's time at risk, so that cutting a row in two changes no count."""
    if not y.is_split:
        return np.ones(len(y))
    length, subject = y.time - y.entry, y.subject_codes
    return length / sum_by(subject, length, len(y))[subject]


def row_sizes(y: Outcome) -> Floats:
    """How many subjects each row stands for."""
    return subject_shares(y) * y.weight if counts_rows(y) else subject_shares(y)
