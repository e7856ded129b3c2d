"""The relative risk of each level of a category that has too many levels to be split as sets.

Among L levels there are 2^L sets, so a node always finds one that fits its noise. Such a category is replaced by one
number, its level's relative risk

    θ = (O + a) / (E + a),

where O and E are the level's observed and expected events. That is the mean of a gamma frailty of variance 1 / a, given
the level's rows: each level starts from `a` events at the average risk. A level with no rows has θ = 1.

A row's own outcome is part of its level's θ. So the rows are dealt into folds, and each also gets a *held-out* θ from
the other folds. These choose `a`, and show whether the levels differ at all.
"""

from dataclasses import dataclass

import numpy as np

from riskset.numerics.arrays import Array, Floats, Ints, sum_by

# A category with more levels than this is ranked by risk, and one with no more is split as sets.
FEW_LEVELS = 15
LEVEL_FOLDS = 5
# The values of `a` to choose from.
PRIOR_EVENTS = 2.0 ** np.arange(-1, 11)


@dataclass(frozen=True)
class LevelResiduals:
    """One cause's events in each row of a tree's sample, against the hazard of the whole sample.

    Attributes:
        observed, expected: The weighted events, on the scale at which the mean weight is 1.
        share: The row's share of its subject.
        unit: The cluster, or else the subject. Different units are independent.
        fold: From 0 to `LEVEL_FOLDS` − 1, and the same for all rows of a unit.
    """

    observed: Floats
    expected: Floats
    share: Floats
    unit: Array
    fold: Ints


@dataclass(frozen=True)
class LevelRisks:
    """What `estimate_risks` finds.

    Attributes:
        by_level: θ of each level.
        held_out: For each row, θ of its level without its own fold.
        prior_events: `a`.
    """

    by_level: Floats
    held_out: Floats
    prior_events: float


def estimate_risks(level: Ints, n_levels: int, rows: LevelResiduals, least_z: float) -> LevelRisks | None:
    """The relative risks, given each row's `level`; or None unless a test that the levels differ has z > `least_z`."""
    cell, n_cells = level * LEVEL_FOLDS + rows.fold, n_levels * LEVEL_FOLDS
    level_observed, level_expected = sum_by(level, rows.observed, n_levels), sum_by(level, rows.expected, n_levels)
    other_observed = level_observed[level] - sum_by(cell, rows.observed, n_cells)[cell]
    other_expected = level_expected[level] - sum_by(cell, rows.expected, n_cells)[cell]

    prior = _best_prior(rows, other_observed, other_expected)
    held_out = _relative_risk(other_observed, other_expected, prior)
    if _score_test(held_out, rows) <= least_z:
        return None
    return LevelRisks(_relative_risk(level_observed, level_expected, prior), held_out, prior)


def of_well_filled_levels(risks: LevelRisks, level: Ints, rows: LevelResiduals) -> Floats:
    """θ of each level whose subjects would have over 2`a` events at the average risk, and 1 for the others.

    Those are the levels whose θ owes at least two thirds to their own rows. The level's real events play no part in
    the choice, which would otherwise single out the levels that were lucky or unlucky.
    """
    subjects = sum_by(level, rows.share, len(risks.by_level))
    events_per_subject = rows.observed.sum() / rows.share.sum()
    well_filled = subjects * events_per_subject > 2 * risks.prior_events * (1 + 1e-9)
    return np.where(well_filled, risks.by_level, 1.0)


def _relative_risk(observed: Floats, expected: Floats, prior: float) -> Floats:
    return (observed + prior) / (expected + prior)


def _best_prior(rows: LevelResiduals, other_observed: Floats, other_expected: Floats) -> float:
    """The `a` whose held-out θ have the least squared error, Σ (O − θE)² / E over the rows.

    With s = θ − 1, that error is Σ s (sE − 2 (O − E)) plus a constant.
    """
    informed = np.flatnonzero(other_expected > 0)  # The other rows have s = 0, whatever `a` is.
    other_observed, other_expected = other_observed[informed], other_expected[informed]
    expected, twice_excess = rows.expected[informed], 2 * (rows.observed - rows.expected)[informed]
    errors = []
    for prior in PRIOR_EVENTS:
        s = _relative_risk(other_observed, other_expected, prior) - 1
        errors.append(np.sum(s * (s * expected - twice_excess)))
    return float(PRIOR_EVENTS[np.argmin(errors)])


def _score_test(held_out: Floats, rows: LevelResiduals) -> float:
    """The z of U = Σ (θ − 1)(O − E) over the rows, which is positive if the held-out θ predict their events.

    U is a sum over pairs of units that share a level. Each pair enters twice, once with either unit held out, so the
    variance is twice the sum of the units' squared terms.
    """
    by_unit = np.bincount(rows.unit, (held_out - 1) * (rows.observed - rows.expected))
    variance = 2 * np.sum(by_unit**2)
    return float(by_unit.sum() / np.sqrt(variance)) if variance > 0 else 0.0
