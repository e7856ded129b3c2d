"""Cox regression with a lasso, ridge or elastic-net penalty."""

import copy
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

import riskset as rs
from riskset.backend import (
    Bools,
    Floats,
    ProportionalHazards,
    blas_for,
    check_choice,
    count_threads,
    inputs_of,
    require_events,
    start_fit,
)
from riskset_plugins.lasso import options, plots, summary_notes
from riskset_plugins.lasso.coding import STANDARDIZE, subject_weights
from riskset_plugins.lasso.layout import Layout
from riskset_plugins.lasso.path import Path
from riskset_plugins.lasso.problem import LassoProblem, Recipe
from riskset_plugins.lasso.resampling import bootstrap_selection
from riskset_plugins.lasso.solution import Solution
from riskset_plugins.lasso.splits import read_splits
from riskset_plugins.lasso.tracing import find_path, trace
from riskset_plugins.lasso.tuning import LOSSES, RULES, ValidationCurve, cross_validate, report_folds

if TYPE_CHECKING:
    import pandas as pd

PATH_TOLERANCE = 1e-4
POLISHED = 1e-10
# Up to this many numbers in X, a polished path takes hundredths of a second.
SMALL_CELLS = 5_000


@rs.stored(
    "riskset.lasso",
    [
        "path_",
        "solutions_",
        "cv_",
        "cv_results_",
        "left_out_",
        "rule_",
        "penalty_",
        "l1_ratio_",
        "loglik_",
        "residual_",
        "converged_",
    ],
)
class CoxLasso(ProportionalHazards):
    """Minimises −ℓ(β) / events + λ (α ‖β‖₁ + (1 − α) ‖β‖² / 2), where ℓ is the log partial likelihood.

    X may be a SciPy sparse matrix, which stays sparse.

    Args:
        penalty: λ, or "cv" to choose it by cross-validation.
        l1_ratio: α: 1 is the lasso and 0 is ridge. With "cv", a list to choose from.
        rule: "min" takes the best penalty, and "1se" the largest within one standard error of it.
        folds: A number of folds, a fold label for each row, or a list of (train, test) row positions.
        loss: What the folds are scored by: "deviance" (the partial likelihood) or "concordance".
        penalties: How many penalties an automatic path has (up to 10,000), or your own list to choose from.
        standardize: Which columns are penalised per standard deviation: "continuous", "all" or "none".
        unpenalized: The names of predictors that are always in the model.
        penalty_factor: By predictor name, what its penalty is multiplied by. The others have 1.
        group_levels: Select a categorical predictor as a whole. If false, each level's indicator has its own penalty.
        screen: Keep only this many penalised predictors, those with the best univariate score tests.
        tolerance: The optimality residual allowed along paths; by default 1e-4. `coef_` always reaches 1e-10.
        n_jobs: Threads for folds and resamples; by default all cores.
        random_state: The seed of the folds and resamples.

    Attributes:
        coef_: By `columns_`, on the original scale.
        penalty_, l1_ratio_, rule_: What was chosen, and by which rule. `rule_` is None for a given penalty.
        path_: The `Path` of `l1_ratio_`; for a given penalty, that one solution.
        cv_: Its `ValidationCurve`, or None. `cv_results_` has one for each `l1_ratio`.
        loglik_, residual_, converged_: The log partial likelihood and optimality residual of `coef_`.
    """

    penalty: float | Literal["cv"] = "cv"
    l1_ratio: float | Sequence[float] = 1.0
    rule: str = "min"
    folds: Any = 10
    loss: str = "deviance"
    penalties: int | Sequence[float] | Floats = 100
    standardize: str = "continuous"
    unpenalized: str | Sequence[str] = ()
    penalty_factor: Mapping[str, float] | None = None
    group_levels: bool = True
    screen: int | None = None
    tolerance: float | None = None
    n_jobs: int | None = None
    random_state: int | None = 0

    supports = ProportionalHazards.supports | rs.Supports.SPARSE
    why_no_errors = summary_notes.NO_INFERENCE

    def fit_path(self, X: Any, y: Any, penalties: Any = None) -> Path:
        """Solve for each of `penalties`, in the order given, or along an automatic path. The model is not changed.

        Unless `tolerance` is set, a small table's path is polished to 1e-10, which costs next to nothing.
        """
        design, y = start_fit(self.clone(), X, y)
        wanted = options.read_penalties(self.penalties if penalties is None else penalties)
        tolerance = options.read_tolerance(self.tolerance, POLISHED if design.cells <= SMALL_CELLS else PATH_TOLERANCE)
        with blas_for(design.cells):
            path = find_path(self._problem(design, y), self._one_l1_ratio(), wanted, tolerance)
        path.report()
        return path

    def with_rule(self, rule: str) -> Self:
        """This fit under the other rule. Both were solved by `fit`, so nothing is computed again."""
        check_choice("rule", rule, RULES)
        self._cross_validation("with_rule")
        other = copy.copy(self)
        other.rule = rule
        other._adopt(rule)
        return other

    @property
    def selected_(self) -> tuple[str, ...]:
        """The predictors that have a coefficient other than 0."""
        return tuple(self.path_.predictors[k] for k in np.flatnonzero(self.path_.layout.selected(self.coef_)))

    def summary(self, level: float | None = None, *, zeros: bool = False) -> "pd.DataFrame":
        """A row for each column of a selected predictor, or with `zeros` for every column, and how it was fitted."""
        if level is not None:
            self.require_errors()
        layout = self.path_.layout
        in_model = layout.selected(self.coef_) | (layout.factor == 0)
        at = np.flatnonzero(np.repeat(in_model | zeros, np.diff(layout.bounds)))
        title, notes = summary_notes.title(self), summary_notes.notes(self)
        table = self.coefficients_.summary(0.95, title, notes, rows=at)
        if self.cv_ is not None:
            table["share of folds"] = np.repeat(self._fold_shares(), np.diff(layout.bounds))[at]
        return table

    def selection_frequency(self, X: Any = None, y: Any = None, resamples: int = 100) -> "pd.DataFrame":
        """How often each predictor is selected at `penalty_`: in the folds and, given the data, in resamples."""
        import pandas as pd

        columns = {"selected": self.path_.layout.selected(self.coef_)}
        if self.cv_ is not None:
            columns["folds"] = self._fold_shares()
        if X is None and y is None:
            self._cross_validation("selection_frequency without X and y")
        else:
            count, (design, y, _) = options.read_count("resamples", resamples), inputs_of(self).training_rows(X, y)
            with blas_for(design.cells):
                problem = self._problem(design, y, report=False)
                settings = (self.l1_ratio_, self.penalty_, options.read_tolerance(self.tolerance, PATH_TOLERANCE))
                columns["resamples"] = bootstrap_selection(problem, *settings, count, self.random_state, self.n_jobs)
        table = pd.DataFrame(columns, index=pd.Index(self.path_.predictors, name="predictor"))
        return table.sort_values(list(columns)[::-1], ascending=False, kind="stable")

    def plot_path(self, ax: Any = None, labels: int = 7) -> Any:
        """Draw the coefficients against the penalty, name the first `labels` to enter, and return the axes."""
        if self.cv_ is None:
            raise rs.DataError("A fit with a given penalty has no path to draw. Use fit_path(X, y).plot().")
        return self.path_.plot(ax, labels, self.penalty_)

    def plot_cv(self, ax: Any = None) -> Any:
        """Draw the cross-validated loss of each `l1_ratio` against the penalty, and return the axes."""
        return plots.loss_curves(self.cv_results_, self._cross_validation("plot_cv"), ax)

    def residuals(self, X: Any, y: Any, kind: str = "martingale") -> Floats:
        """As for `Cox`, at the penalised coefficients. The scaled kinds are NaN for a column that was dropped."""
        if kind in ("scaled_schoenfeld", "dfbeta") and self._is_saturated():
            raise rs.DataError(
                f"{kind} residuals need the inverse information of {np.count_nonzero(self.coef_):,} coefficients, "
                'and there are too few events for one. Use kind="schoenfeld" or "score", or plot_schoenfeld.'
            )
        return super().residuals(X, y, kind)

    def _is_saturated(self) -> bool:
        return bool(np.count_nonzero(self.coef_) >= sum(self.training_.events.values()))

    @property
    def free_columns_(self) -> Bools:
        """A plotted column is scaled together with the selected ones; or alone, if those are too many."""
        return (np.nan_to_num(self.coef_) != 0) & (not self._is_saturated())

    def _refuse_inference(self, *_: Any, **__: Any) -> None:
        self.require_errors()

    covariance_ = property(_refuse_inference)
    score_test = likelihood_ratio_test = _refuse_inference

    def _fit(self, X: rs.Design, y: rs.Outcome) -> None:
        check_choice("rule", self.rule, RULES)
        check_choice("loss", self.loss, LOSSES)
        count_threads(self.n_jobs)
        if self.random_state is not None and self.random_state < 0:
            raise rs.DataError(f"random_state must be 0 or more, or None, not {self.random_state}.")
        penalty, wanted = options.read_penalty(self.penalty), options.read_penalties(self.penalties)
        tolerance = options.read_tolerance(self.tolerance, PATH_TOLERANCE)
        if penalty is not None and not isinstance(wanted, int):
            raise rs.DataError(
                'penalties= lists values for penalty="cv" to choose from, so a given penalty takes none.'
            )
        with blas_for(X.cells):
            problem = self._problem(X, y, report=penalty != 0)
            self.left_out_ = {"constant": problem.constant, "screened": problem.screened}
            self.cv_: ValidationCurve | None = None
            self.cv_results_: tuple[ValidationCurve, ...] = ()
            self.solutions_: dict[str, Solution] = {}
            if penalty is None:
                self._tune(problem, wanted, tolerance)
            else:
                self.path_ = trace(problem, self._one_l1_ratio(), np.array([penalty]), min(tolerance, POLISHED))
                self.solutions_["given"] = Solution.complete(problem, self.path_)
        self.l1_ratio_ = self.path_.l1_ratio
        self._adopt(self.rule if penalty is None else "given")

    def _tune(self, problem: LassoProblem, wanted: int | Floats, tolerance: float) -> None:
        splits = read_splits(self.folds, problem.design, problem.y, self.random_state)
        wanted = wanted if isinstance(wanted, int) else np.unique(wanted)[::-1]
        paths = [find_path(problem, ratio, wanted, tolerance) for ratio in options.read_l1_ratios(self.l1_ratio)]
        self.cv_results_ = cross_validate(problem, paths, splits, self.loss, self.n_jobs)
        best = int(np.argmin([result.badness.min() for result in self.cv_results_]))
        self.cv_, self.path_ = self.cv_results_[best], paths[best]
        self.path_.report()
        report_folds(self.cv_, tolerance)
        positions = {rule: self.cv_.position(rule) for rule in RULES}
        for at in set(positions.values()):
            penalty, start = self.path_.penalties[[at]], self.path_.coef[at]
            polished = trace(problem, self.cv_.l1_ratio, penalty, min(tolerance, POLISHED), start=start)
            rules = (rule for rule in RULES if positions[rule] == at)
            self.solutions_ |= dict.fromkeys(rules, Solution.complete(problem, polished))

    def _problem(self, design: rs.Design, y: rs.Outcome, report: bool = True) -> LassoProblem:
        check_choice("standardize", self.standardize, STANDARDIZE)
        require_events(y.event)
        layout = Layout.read(design, self.unpenalized, self.penalty_factor, self.group_levels)
        screen = None if self.screen is None else options.read_count("screen", self.screen)
        problem = LassoProblem(design, y, subject_weights(y), Recipe(layout, self.ties, self.standardize, screen))
        if report:
            problem.report()
        return problem

    def _one_l1_ratio(self) -> float:
        first, *others = options.read_l1_ratios(self.l1_ratio)
        if others:
            raise rs.DataError('Only fit with penalty="cv" can choose among several l1_ratio. Give one number.')
        return first

    def _adopt(self, key: str) -> None:
        solution = self.solutions_[key]
        self.rule_, self.penalty_, self.curves_ = key if key in RULES else None, solution.penalty, solution.curves
        self.loglik_, self.residual_, self.converged_ = solution.loglik, solution.residual, solution.converged

    def _cross_validation(self, purpose: str) -> ValidationCurve:
        if self.cv_ is None:
            raise rs.DataError(f'{purpose} needs a fit with penalty="cv", but this one was given its penalty.')
        return self.cv_

    def _fold_shares(self) -> Floats:
        assert self.cv_ is not None
        return self.cv_.selected[self.cv_.position(str(self.rule_))] / len(self.cv_.rows)
