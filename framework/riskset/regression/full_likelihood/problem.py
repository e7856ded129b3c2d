"""From rows and a family to a likelihood that is ready to be maximised, or to the reason why it cannot be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.errors import DataError, listing
from riskset.numerics.arrays import Bools, Floats, Ints, rows_by_value
from riskset.numerics.newton import Maximum, Penalised, climb
from riskset.regression.full_likelihood.diagnosis import unaliased_columns
from riskset.regression.full_likelihood.family import Family
from riskset.regression.full_likelihood.layout import ColumnsByParameter, ParameterLayout
from riskset.regression.full_likelihood.likelihood import FullLikelihood, Total, observed_blocks

MAX_STRATA = 200
# A maximum counts as no lower than another unless it falls short by this share of the number of events.
SAME_HEIGHT = 1e-8
# A pilot fit takes evenly spread rows with about this many events for each estimate, if they are a small share.
PILOT_EVENTS, LEAST_PILOT_EVENTS, LEAST_THINNING = 40, 1_000, 4
PILOT_STEPS, SETTLING_STEPS = 30, 4


@dataclass(frozen=True)
class LikelihoodProblem:
    """A likelihood with its starting values.

    Attributes:
        families: That of each stratum.
        estimable: False for each entry of θ that is the slope of an aliased column. It stays at 0.
        starts: For each of the family's own starts, values of θ that put it at two guesses of where the times lie.
        pilot: For large data, the likelihood of some of the rows. Its maxima are quick and close starts.
        has_entry: Whether some subject enters late. The likelihood may then have several maxima.
    """

    families: Sequence[Family]
    likelihood: FullLikelihood
    estimable: Bools
    starts: Sequence[Sequence[Floats]]
    pilot: FullLikelihood | None
    has_entry: bool

    @classmethod
    def of(
        cls, families: Sequence[Family], intercepts: int, columns: ColumnsByParameter, design: Design, y: Outcome
    ) -> "LikelihoodProblem":
        """`intercepts` is the number of the family's parameters that have one in each stratum."""
        _refuse_too_many_columns(columns, y)
        _refuse_events_at_zero(families[0], design, y)
        layout = ParameterLayout(
            design.n_strata, intercepts, tuple(y.weight @ each / y.weight.sum() for each in columns)
        )
        blocks = list(observed_blocks(families, layout, columns, design, y))
        guesses = [_centres_and_spreads(y, rows) for rows in rows_by_stratum(design)]

        starts = _starting_values(families, guesses, layout, 0 if design.offset is None else design.offset.mean())

        large = np.array([family.large_changes(*own[-1]) for family, own in zip(families, guesses, strict=True)])
        estimable, changes = [np.ones(layout.first_slope, dtype=bool)], [large[:, :intercepts].ravel()]
        for k in range(len(columns)):
            independent, spread = unaliased_columns(blocks, layout, k)
            estimable.append(independent)
            changes.append(large[:, k].mean() / np.where(independent, spread, 1))
        events = float(y.weight @ y.event)
        likelihood = FullLikelihood(blocks, layout, starts[0][0], np.concatenate(changes), events)
        pilot, thinning = None, int(y.event.sum()) // max(PILOT_EVENTS * len(layout), LEAST_PILOT_EVENTS)
        if thinning >= LEAST_THINNING:
            rows = np.arange(0, len(y), thinning | 1)  # An odd step cannot fall in with arms that alternate.
            few = list(observed_blocks(families, layout, [each[rows] for each in columns], design[rows], y[rows]))
            pilot = FullLikelihood(few, layout, likelihood.origin, likelihood.large_changes, events / thinning)
        return cls(families, likelihood, np.concatenate(estimable), starts, pilot, y.has_late_entry)

    def maximum(self, max_iter: int, likelihood: FullLikelihood | None = None) -> Maximum[Total]:
        """The highest point that is reached from the starts, of the problem's own likelihood or of another."""
        found = self._climb_after_pilot(max_iter) if likelihood is None else []
        found = found or self._climb_from_starts(likelihood or self.likelihood, max_iter)
        if not found:
            raise DataError(
                f"The {self.families[0].name} likelihood is 0 or infinite at every starting value. Look for extreme "
                "times or offsets, such as 9999 for missing."
            )
        preference = SAME_HEIGHT * self.likelihood.events
        return max(found, key=lambda each: each.value + (preference if each.converged else 0))

    def _climb_from_starts(self, likelihood: FullLikelihood, max_iter: int) -> list[Maximum[Total]]:
        """The likelier guess of each start is tried. So is the other, under delayed entry or if a lone start fails."""
        found = []
        for guesses in self.starts:
            for start in sorted(guesses, key=likelihood.value_at, reverse=True):
                start = self._settled(likelihood, start) if self._starts_differ_in_last else start
                if (reached := self.climb(likelihood, start, max_iter)) is not None:
                    found.append(reached)
                    if (reached.converged or len(self.starts) > 1) and not self.has_entry:
                        break
        return found

    @property
    def _starts_differ_in_last(self) -> bool:
        return len(self.families[0].starts(0.0, 1.0)) > 1

    def _settled(self, likelihood: FullLikelihood, start: Floats) -> Floats:
        """The start after a few steps with the family's last parameter held, so that it is not left at once."""
        layout, free = likelihood.layout, self.estimable.copy()
        free[layout.intercepts - 1 : layout.first_slope : layout.intercepts] = False
        reached = replace(self, estimable=free).climb(likelihood, start, SETTLING_STEPS)
        return start if reached is None else reached.parameters

    def _climb_after_pilot(self, max_iter: int) -> list[Maximum[Total]]:
        """From each distinct maximum of the pilot. Nothing comes back if a climb fails, since it might lead higher."""
        rough = [] if self.pilot is None else self._climb_from_starts(self.pilot, min(max_iter, PILOT_STEPS))
        if not all(each.converged for each in rough):
            return []
        distinct = {round(each.value, 4): each.parameters for each in rough}
        found = [self.climb(self.likelihood, start, max_iter) for start in distinct.values()]
        converged = [each for each in found if each is not None and each.converged]
        return converged if len(converged) == len(found) else []

    def climb(self, likelihood: FullLikelihood, start: Floats, max_iter: int) -> Maximum[Total] | None:
        """Newton's method from one start; None if the likelihood is not finite there."""
        point = likelihood.at(start)
        if not np.isfinite(point.value):
            return None
        return climb(Penalised(likelihood, None), start, point, point.curvature, self.estimable, max_iter)


def rows_by_stratum(design: Design) -> list[Ints]:
    return [np.arange(len(design))] if design.strata is None else [rows for _, rows in rows_by_value(design.strata)]


def require_events_in_each_stratum(design: Design, y: Outcome) -> None:
    if design.n_strata > MAX_STRATA:
        raise DataError(
            f"There are {design.n_strata:,} strata, and the limit is {MAX_STRATA}, since each has parameters of its "
            "own. For many small strata, such as matched sets, use Cox."
        )
    strata = np.zeros(len(y), dtype=np.intp) if design.strata is None else design.strata
    empty = np.flatnonzero(np.bincount(strata[y.event & (y.time > 0)], minlength=design.n_strata) == 0)
    if len(empty):
        where = f" in the stratum {listing([design.strata_levels[s] for s in empty])}" if design.strata_levels else ""
        raise DataError(f"There is no event after time 0{where}, so no distribution of the times can be estimated.")


def _refuse_events_at_zero(family: Family, design: Design, y: Outcome) -> None:
    if (at_zero := y.event & (y.time == 0)).any() and not family.has_density_at_zero:
        way = "replace it by half of that unit" if y.competing else "give it the interval (0, 1] by rs.Outcome.between"
        raise DataError(
            f"There is an event at time 0 in {design.table.name_rows(at_zero)}, where the {family.name} density is 0 "
            f"or infinite. If 0 means within the first unit of time, {way}. The exponential and Gompertz families take "
            "events at 0."
        )


def _refuse_too_many_columns(columns: ColumnsByParameter, y: Outcome) -> None:
    if (count := columns[0].shape[1]) >= (events := int(max(y.event.sum(), y.weight @ y.event))):
        raise DataError(
            f"There are {count:,} columns of predictors for {events:,} events. That many can match every event's "
            "time, so they cannot be estimated without a penalty. Choose fewer with formula=, or use CoxLasso."
        )


def _starting_values(
    families: Sequence[Family], guesses: Sequence[Sequence[tuple[float, float]]], layout: ParameterLayout, offset: float
) -> list[list[Floats]]:
    """For each of the family's starts, and for each guess, θ with every stratum at that start and no slopes."""

    def estimates(start: int, guess: int) -> Floats:
        by_stratum = np.array([each.starts(*own[guess])[start] for each, own in zip(families, guesses, strict=True)])
        by_stratum[:, 0] -= offset
        return np.append(by_stratum[:, : layout.intercepts], np.zeros(len(layout) - layout.first_slope))

    starts = range(len(families[0].starts(*guesses[0][0])))
    return [[estimates(start, guess) for guess in range(len(guesses[0]))] for start in starts]


def _centres_and_spreads(y: Outcome, rows: Ints) -> list[tuple[float, float]]:
    """Two guesses at the centre and spread of log T: those of a constant hazard, and those of the events' times."""
    event, weight, time = y.event[rows], y.weight[rows], (y.lower[rows] + y.time[rows]) / 2
    constant = float(np.log(weight @ (time - y.entry[rows]) / (weight @ event)))
    seen = event & (time > 0)
    log_time = np.log(time[seen])
    centre = float(np.average(log_time, weights=weight[seen]))
    spread = float(np.sqrt(np.average((log_time - centre) ** 2, weights=weight[seen])))
    # The longest time must not start so far out in the tail that it alone steers the first steps.
    return [(constant, 1.0), (centre, max(spread, (float(np.log(time.max())) - centre) / 3) or 1.0)]
