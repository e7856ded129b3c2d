"""What is known about a maximum likelihood estimate: its covariance, and whether it is a maximum at all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.data.sparse import as_dense
from riskset.errors import FitWarning, listing, warn
from riskset.numerics.arrays import Bools, Floats
from riskset.numerics.newton import Maximum
from riskset.regression.coefficients import warn_of_few_clusters
from riskset.regression.full_likelihood.diagnosis import why_not_converged
from riskset.regression.full_likelihood.likelihood import FullLikelihood, Total
from riskset.storage import stored


@stored("riskset.likelihood-estimates")
@dataclass(frozen=True)
class LikelihoodEstimates:
    """The results of a fit besides θ itself.

    Attributes:
        names: Of the entries of θ.
        estimable: False for the slope of an aliased column. It is 0, and so are its covariances.
        model_covariance: The inverse of the observed information; NaN if that is not positive definite.
        robust_covariance: The sandwich, if it was asked for.
        subjects: The summed weight of the subjects.
        why_not_converged: Empty after convergence.
    """

    names: tuple[str, ...]
    estimable: Bools
    model_covariance: Floats
    robust_covariance: Floats | None
    loglik: float
    subjects: float
    iterations: int
    why_not_converged: str

    @property
    def covariance(self) -> Floats:
        return self.model_covariance if self.robust_covariance is None else self.robust_covariance

    @classmethod
    def of(
        cls, best: Maximum[Total], likelihood: FullLikelihood, names: Sequence[str], X: Design, y: Outcome, robust: bool
    ) -> "LikelihoodEstimates":
        """Gather the results, and warn of all that keeps them from being taken at face value."""
        labels, robust_covariance = np.array(names, dtype=object), None
        where = f" for cause {y.causes[0]}" if y.competing else ""
        if not best.estimable.all():
            warn(
                f"No coefficient can be estimated for {listing(labels[~best.estimable])}{where}: within strata it is "
                "constant, or a combination of the columns before it. It is NaN, and counts as 0 in predictions.",
                FitWarning,
            )
        if reason := why_not_converged(best, likelihood, labels):
            warn(f"The fit{where} did not converge. {reason}", FitWarning)
        if robust:
            scores = cluster_scores(likelihood, best.parameters, X, y)
            warn_of_few_clusters(scores.shape[0], int(best.estimable.sum()))
            with np.errstate(all="ignore"):
                robust_covariance = best.covariance @ as_dense(scores.T @ scores) @ best.covariance
            np.fill_diagonal(robust_covariance, np.maximum(robust_covariance.diagonal(), 0))
        return cls(
            names=tuple(names),
            estimable=best.estimable,
            model_covariance=best.covariance,
            robust_covariance=robust_covariance,
            loglik=best.value,
            subjects=float(y.weight @ y.starts_subject),
            iterations=best.iterations,
            why_not_converged=reason,
        )


def cluster_scores(likelihood: FullLikelihood, estimates: Floats, X: Design, y: Outcome) -> Any:
    """Clusters × P: the weighted scores, summed within clusters. With strata it is a sparse matrix."""
    from scipy.sparse import csc_array

    membership = csc_array((y.weight, y.cluster_codes, np.arange(len(y) + 1)))
    return membership @ likelihood.scores(estimates, X.strata, len(y))
