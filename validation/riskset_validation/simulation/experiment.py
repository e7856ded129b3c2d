"""One fit to simulated data, measured against the truth that the data came from."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from riskset.backend import Floats
from riskset_validation.checks.check import CheckContext
from riskset_validation.datasets.dataset import Sample
from riskset_validation.simulation.predictors import PREDICTORS, draw_predictors, even_uniforms, set_to
from riskset_validation.simulation.studies import UNIFORMS, Population, StudyDesign
from riskset_validation.simulation.truths import FittedTruth, Truth

if TYPE_CHECKING:
    import pandas as pd

KINDS = 1_024
NEW_ROWS = 256
# Curves are compared until this share of the events has happened. A model may end its curves sooner, at a last period
# or horizon of its own, but not before the second share.
LAST_SHARE, LEAST_SHARE = 0.95, 0.7
# Nor are they compared once fewer than this share of the rows is still followed, when a forest's leaves run empty.
STILL_FOLLOWED = 0.12


@dataclass(frozen=True)
class Experiment:
    """A model fitted to a sample from `truth`, and the rows on which the two are compared.

    Attributes:
        fit: The fitted model with its curves, which can be the truth of a further experiment.
        rows: How many subjects were drawn.
        kinds: The predictors of the population, over which curves are averaged.
        new: Predictors of rows that the fit has not seen, on which single curves and effects are measured.
    """

    context: CheckContext
    truth: Truth
    study: StudyDesign
    rows: int
    sample: Sample
    fit: FittedTruth
    kinds: "pd.DataFrame"
    new: "pd.DataFrame"

    @classmethod
    def run(cls, context: CheckContext, truth: Truth, study: StudyDesign, rows: int) -> "Experiment":
        random = context.random()
        kinds, new = draw_predictors(KINDS, random), draw_predictors(NEW_ROWS, random)
        sample = study.observe(Population.of(truth, kinds), even_uniforms(rows, UNIFORMS, random))
        return cls(context, truth, study, rows, sample, FittedTruth.of(context.fit(sample), new), kinds, new)

    @cached_property
    def round_trip(self) -> "Experiment":
        """The same experiment with this fit as the truth, which is then certain to lie within the model's family."""
        return Experiment.run(self.context, self.fit, self.study, self.rows)

    @cached_property
    def times(self) -> Floats:
        """Where the curves are compared. A model with a few long steps is only held to the times of those."""
        y = self.sample.y
        events = ((y.lower + y.time) / 2)[y.event]
        least, last = np.quantile(events, [LEAST_SHARE, LAST_SHARE])
        last = np.clip(np.quantile(y.time, 1 - STILL_FOLLOWED), least, last)
        if self.fit.steps is not None:
            steps = self.fit.steps
            return np.union1d(steps[steps <= last], [] if (steps >= least).any() and steps[0] <= last else [least])
        times = np.quantile(events[events <= last], np.linspace(0, 1, 41)[1:])
        average = self.fit.incidence(self.new, times).sum(axis=0).mean(axis=0)
        still_rising = average < average[-1]
        return times[still_rising | (times <= least)]

    @cached_property
    def averages(self) -> tuple[Floats, Floats]:
        """The fitted and the true incidence of the whole population, each as causes × `times`."""
        got, truth = (curves.incidence(self.kinds, self.times).mean(axis=1) for curves in (self.fit, self.truth))
        return got, truth

    @cached_property
    def curves(self) -> tuple[Floats, Floats]:
        """The fitted and the true incidence of the new rows, each as causes × rows × `times`."""
        return self.fit.incidence(self.new, self.times), self.truth.incidence(self.new, self.times)

    @cached_property
    def effects(self) -> tuple[Floats, Floats]:
        """The fitted and the true effects, each as causes × `PREDICTORS`.

        An effect is the rise in the incidence, averaged over rows and times, when one predictor goes from a standard
        deviation below its mean to one above. So it means the same for a regression on any scale, and for a forest.
        """
        import pandas as pd

        changed = pd.concat([set_to(self.new, name, side) for name in PREDICTORS for side in (-1, 1)])

        def measure(curves: Truth) -> Floats:
            risks = curves.incidence(changed, self.times).reshape(-1, len(PREDICTORS), 2, NEW_ROWS * len(self.times))
            return np.diff(risks.mean(axis=3))[..., 0]

        return measure(self.fit), measure(self.truth)

    def name_of_cause(self, k: int) -> str:
        """What the curves of the k-th modelled cause are called in a message."""
        if self.study.other_cause:
            return "1 − exp(−H)"
        return f"incidence of cause {k + 1}" if len(self.sample.y.causes) > 1 else "incidence"
