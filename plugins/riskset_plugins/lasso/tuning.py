"""Choosing the penalty by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

import riskset as rs
from riskset.backend import Floats, Ints, centred_product, check_choice, map_in_threads, progress, row_blocks, warn
from riskset_plugins.lasso import plots
from riskset_plugins.lasso.path import Path
from riskset_plugins.lasso.problem import LassoProblem, SubsetLikelihood
from riskset_plugins.lasso.splits import Split
from riskset_plugins.lasso.tracing import trace

if TYPE_CHECKING:
    import pandas as pd

LOSSES = ("deviance", "concordance")
RULES = ("min", "1se")
# Smaller problems spend their time in Python, where threads only take turns.
THREAD_CELLS = 50_000

Item = TypeVar("Item")
Result = TypeVar("Result")


@rs.stored("riskset.lasso.validation-curve")
@dataclass(frozen=True, repr=False)
class ValidationCurve:
    """The held-out loss along the path of one `l1_ratio`.

    Attributes:
        loss: "deviance", per subject, for which lower is better; or "concordance", for which higher is.
        values: Folds × penalties of that loss.
        residual: Folds × penalties of the optimality residual of the training fits.
        selected: Penalties × predictors: in how many folds each is selected.
        rows, events, size: Each fold's test part: its rows, its events, and its weight in the mean.
    """

    l1_ratio: float
    loss: str
    penalties: Floats
    values: Floats
    residual: Floats
    selected: np.ndarray
    rows: Ints
    events: Ints
    size: Floats

    def __repr__(self) -> str:
        at = self.position("min")
        return (
            f"{len(self.rows)}-fold cross-validation, l1_ratio={self.l1_ratio:g}: the best {self.loss} is "
            f"{self.mean[at]:.4g} ± {self.se[at]:.2g}, at the penalty {self.penalties[at]:.4g}."
        )

    @property
    def mean(self) -> Floats:
        return np.average(self.values, axis=0, weights=self.size)

    @property
    def se(self) -> Floats:
        with np.errstate(invalid="ignore"):
            squares = (self.values - self.mean) ** 2
        return np.sqrt(np.average(squares, axis=0, weights=self.size) / (len(self.size) - 1))

    @property
    def badness(self) -> Floats:
        """`mean`, turned so that lower is better."""
        return np.nan_to_num(self.mean if self.loss == "deviance" else -self.mean, nan=np.inf, posinf=np.inf)

    def position(self, rule: str) -> int:
        """The best penalty ("min"), or the largest that is within one standard error of it ("1se")."""
        check_choice("rule", rule, RULES)
        badness = self.badness
        best = int(badness.argmin())
        return best if rule == "min" else int((badness <= badness[best] + self.se[best]).argmax())

    def penalty(self, rule: str) -> float:
        return float(self.penalties[self.position(rule)])

    def to_frame(self) -> "pd.DataFrame":
        """A row per penalty: the mean loss, its standard error, and the largest residual of any fold."""
        import pandas as pd

        columns = {self.loss: self.mean, "se": self.se, "residual": self.residual.max(axis=0)}
        return pd.DataFrame(columns, index=pd.Index(self.penalties, name="penalty"))

    def fold_table(self) -> "pd.DataFrame":
        """A row per fold: the rows and events of its test part."""
        import pandas as pd

        index = pd.RangeIndex(1, len(self.rows) + 1, name="fold")
        return pd.DataFrame({"rows": self.rows, "events": self.events}, index=index)

    def plot(self, ax: Any = None) -> Any:
        """Draw the loss against the penalty, with both rules' choices, and return the axes."""
        return plots.loss_curves([self], self, ax)


def cross_validate(
    whole: LassoProblem, paths: Sequence[Path], splits: Sequence[Split], loss: str, n_jobs: int | None
) -> tuple[ValidationCurve, ...]:
    """Refit each path without each fold, learning all preprocessing again, and score it on that fold."""
    y = whole.y

    def run(numbered: tuple[int, Split]) -> list[tuple[Floats, Floats, Any]]:
        number, (train, test) = numbered
        try:
            problem = LassoProblem(whole.design.relearn(train), y, whole.weight, whole.recipe, train)
            score = (_deviance if loss == "deviance" else _concordance)(problem, test)
            fits = (trace(problem, path.l1_ratio, path.penalties, path.tolerance) for path in paths)
            return [(score(fit), fit.residual, np.packbits(fit.selected, axis=1)) for fit in fits]
        except rs.DataError as error:
            raise rs.DataError(f"In fold {number} of the cross-validation: {error}") from None

    by_fold = run_all("Cross-validating", run, list(enumerate(splits, 1)), whole, n_jobs)
    rows, events, size = (
        np.array([measure[test].sum() for _, test in splits])
        for measure in (np.ones(len(y), dtype=np.intp), y.event, whole.weight)
    )
    results = []
    for path, parts in zip(paths, zip(*by_fold, strict=True), strict=True):
        values, residual, packed = map(np.array, zip(*parts, strict=True))
        selected = np.zeros((len(path), len(path.predictors)), dtype=np.min_scalar_type(len(splits)))
        for each in packed:
            selected += np.unpackbits(each, axis=1, count=len(path.predictors))
        results.append(
            ValidationCurve(path.l1_ratio, loss, path.penalties, values, residual, selected, rows, events, size)
        )
    return tuple(results)


def report_folds(result: ValidationCurve, tolerance: float) -> None:
    """Warn if a training fit that the choice rests on did not converge."""
    failed = ~(result.residual[:, : result.position("min") + 2] <= tolerance)
    if failed.any():
        warn(
            f"In {failed.any(axis=1).sum()} of {len(failed)} folds the solver did not converge at or above the chosen "
            "penalty, so the choice may be off. cv_.to_frame() shows where. Look for extreme values.",
            rs.FitWarning,
        )


def run_all(
    description: str, work: Callable[[Item], Result], items: Sequence[Item], whole: LassoProblem, n_jobs: int | None
) -> list[Result]:
    """Do a refit for each item, on threads and with a progress bar if the problem is large enough to repay them."""
    is_large = whole.design.cells > THREAD_CELLS
    with progress(description, len(items), show=is_large) as advance:

        def step(item: Item) -> Result:
            result = work(item)
            advance()
            return result

        return map_in_threads(step, items, n_jobs if is_large or n_jobs is not None else 1)


def _predictors(problem: LassoProblem, path: Path, rows: Ints) -> Any:
    """Yield the linear predictor of `rows` at each penalty, centred."""
    design, coef = problem.design, np.nan_to_num(path.coef)
    used = np.flatnonzero(coef.any(axis=0))
    offset = 0.0 if design.offset is None else design.offset[rows] - problem.offset_centre
    if design.is_sparse:
        # By columns, so that each penalty reads only the columns that it selects.
        from scipy.sparse import csc_array

        X = csc_array(design.matrix[:, used][rows])
        centre = X.mean(axis=0)
        for each in coef[:, used]:
            selected = np.flatnonzero(each)
            yield centred_product(X[:, selected], centre[selected], each[selected]) + offset
        return
    X = design.matrix[rows] if len(used) == coef.shape[1] else design.matrix[np.ix_(rows, used)]
    X -= X.mean(axis=0)
    for block in row_blocks(len(coef), len(rows), 2**22):
        yield from coef[block, used] @ X.T + offset


def _deviance(problem: LassoProblem, test: Ints) -> Callable[[Path], Floats]:
    """Verweij and van Houwelingen's loss: the deviance of all rows less that of the training rows."""
    assert problem.rows is not None
    both = SubsetLikelihood(problem.design, problem.y, problem.ties, np.union1d(problem.rows, test))
    saturated, size = both.saturated() - problem.saturated(), problem.weight[test].sum()

    def score(path: Path) -> Floats:
        loglik = [both.likelihood.at(predictor).loglik for predictor in _predictors(problem, path, both.order)]
        return 2 * (saturated - (loglik - path.loglik)) / size

    return score


def _concordance(problem: LassoProblem, test: Ints) -> Callable[[Path], Floats]:
    y, strata = problem.y[test], None if problem.design.strata is None else problem.design.strata[test]

    def score(path: Path) -> Floats:
        risks = _predictors(problem, path, test)
        return np.array([rs.metrics.concordance(y, risk, strata=strata).value for risk in risks])

    return score
