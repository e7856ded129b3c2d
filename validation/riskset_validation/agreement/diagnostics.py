"""What follows from a Cox fit: residuals, tests, formulas, conditional curves and time interactions."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.agreement.compare import Getters, KnownEstimator, fit_if_finite, offered
from riskset_validation.checks.check import CheckContext, probe_rows, probe_times
from riskset_validation.datasets.dataset import Sample
from riskset_validation.peers import lifelines_fits
from riskset_validation.peers.data import PeerAnswer, PeerData, Unsupported

VARIED = ["untied", "entry", "strata", "counts", "entry+strata+weights+offset+clusters"]
CASES = ["rossi", "stanford", "recur", "gbsg2", "larynx+untied", *(f"veteran+{variant}" for variant in VARIED)]
KINDS = ("martingale", "deviance", "score", "dfbeta", "schoenfeld", "scaled_schoenfeld")
TIME_SCALES = ("km", "rank", "log", "identity")
FORMULA = (
    "C(Celltype, contr.treatment('large')) + ns(Age_in_years, df=3) + log(Karnofsky_score) * Treatment"
    " + bs(Months_from_Diagnosis, df=4)"
)


def digest(values: Any) -> np.ndarray:
    """Some rows in full, and sums over all rows that depend on their order. R's script makes the same."""
    values = np.asarray(values, dtype=float).reshape(len(values), -1)
    return np.vstack(
        [values[probe_rows(len(values), 6)], np.cos(np.arange(len(values))) @ values, (values**2).mean(axis=0)]
    )


def cox_zph(model: Any, sample: Sample, *transform: str) -> Any:
    """The statistics of the test of proportional hazards as R makes it: model-based, also after a robust fit."""
    options = {"robust": False} if getattr(model, "robust_", False) else {}
    return offered(model, "test_ph")(sample.X, sample.y, *transform, **options).statistic


def measure(context: CheckContext, sample: Sample) -> Getters:
    model: Any = fit_if_finite(context, sample)
    X, y, rows, times = sample.X, sample.y, probe_rows(len(sample)), probe_times(sample.y)

    def residuals(kind: str) -> np.ndarray:
        return digest(offered(model, "residuals")(X, y, kind))

    def profile() -> Any:
        found = offered(model, "profile")(X, y, model.columns_[0], values=[0])
        return [found.loglik[0], found.lower, found.upper]

    def conditional() -> Any:
        curves = model.predict_cumulative_hazard(X.iloc[rows], times[6:], given=times[4], level=0.95, extend=True)
        return [curves.values, curves.se]

    def history() -> Any:
        curves = model.predict_history(X.iloc[rows[:3]], [0, times[3], times[6]], times, level=0.95, extend=True)
        hazard = curves.quantity is rs.Quantity.CUMULATIVE_HAZARD
        return (
            [curves.values[0], curves.se[0]] if hazard else [-np.log(curves.values[0]), curves.se[0] / curves.values[0]]
        )

    return {
        **{f"{kind} residuals": partial(residuals, kind) for kind in KINDS},
        **{f"proportional hazards, {scale}": partial(cox_zph, model, sample, scale) for scale in TIME_SCALES},
        "term tests": lambda: offered(model, "test_terms")(X, y)["likelihood ratio"],
        "AIC": lambda: offered(model, "aic_"),
        "profile": profile,
        "conditional curves": conditional,
        "history": history,
        "concordance": lambda: model.score(X, y),
    }


def from_lifelines(sample: Sample) -> dict[str, PeerAnswer]:
    data = PeerData.of(sample)
    fitted = lifelines_fits.fit_cox(data)
    ignored = data.weight is not None or data.entry is not None
    answers = {
        "AIC": PeerAnswer(fitted.AIC_partial_),
        "concordance": PeerAnswer(
            fitted.concordance_index_, "", "lifelines' concordance ignores weights and entry." if ignored else ""
        ),
    }
    if ignored or data.strata is not None:
        return answers
    scale = data.X.std(axis=0, ddof=1)
    standard = lifelines_fits.fit_cox(replace(data, X=(data.X - data.X.mean(axis=0)) / scale))
    by_time = np.flatnonzero(data.event)[np.argsort(data.time[data.event], kind="stable")]

    def residuals(kind: str, fit: Any = fitted) -> np.ndarray:
        table = fit.compute_residuals(fit.training_table, kind)
        table = table.loc[by_time] if "schoenfeld" in kind else table.sort_index()
        return table[kind].to_numpy() if kind in table else table.to_numpy()

    fault = "lifelines' residuals are wrong where times are tied." if data.shares_event_times else ""
    standardised = "Fitted on standardised columns, since lifelines' score residuals depend on their scale."
    return answers | {
        "martingale residuals": PeerAnswer(digest(residuals("martingale")), "", fault),
        "deviance residuals": PeerAnswer(digest(residuals("deviance")), "", fault),
        "score residuals": PeerAnswer(digest(residuals("score", standard) * scale), standardised, fault),
        "dfbeta residuals": PeerAnswer(digest(residuals("delta_beta", standard) / scale), standardised, fault),
        "schoenfeld residuals": PeerAnswer(digest(residuals("schoenfeld"))),
        "scaled_schoenfeld residuals": PeerAnswer(
            digest(residuals("scaled_schoenfeld") + fitted.params_.to_numpy()),
            "β is added, which lifelines leaves out.",
        ),
    }


def measure_formula(context: CheckContext, sample: Sample) -> Getters:
    model: Any = context.fit(sample, formula=FORMULA)
    new = sample.X.iloc[probe_rows(len(sample))].assign(
        Age_in_years=[20, 50, 60, 95], Months_from_Diagnosis=[0.5, 5, 9, 90]
    )

    def ratios() -> Any:
        alike = new.assign(**{name: new[name].iloc[0] for name in sample.roles.values()})
        return offered(model, "hazard_ratio")(alike[1:], alike[:1])[["coef", "se"]].to_numpy().T

    return {
        "coefficients": lambda: offered(model, "coef_"),
        "new rows": lambda: offered(model, "linear_predictor")(new),
        "hazard ratios": ratios,
        "term Wald tests": lambda: [offered(model, "wald_test")(term).statistic for term in model.encoder_.terms],
        "proportional hazards": lambda: cox_zph(model, sample),
    }


def measure_time_interaction(context: CheckContext, sample: Sample) -> Getters:
    @cache
    def fit(robust: bool) -> Any:
        return context.fit(sample, robust=robust)

    X, times = sample.X.iloc[probe_rows(len(sample))], probe_times(sample.y)
    return {
        "coefficients": lambda: fit(False).coef_,
        "standard errors": lambda: fit(False).se_,
        "robust standard errors": lambda: fit(True).se_,
        "log likelihood": lambda: fit(False).loglik_,
        "curves": lambda: fit(False).predict_cumulative_hazard(X, times, extend=True).values,
    }


def time_interaction_from_lifelines(sample: Sample) -> dict[str, PeerAnswer]:
    """The same model on one row for each row and event time at which it is at risk."""
    from lifelines import CoxTimeVaryingFitter

    data = PeerData.of(sample)
    data.refuse("lifelines' time-varying Cox model", "offset", "strata", "weight")
    times = np.unique(data.time[data.event])
    if len(data.time) * len(times) > 30_000:
        raise Unsupported("Too many rows for lifelines, which needs one for each row and event time.")
    row, slot = np.nonzero((data.time[:, None] >= times) & ((0 if data.entry is None else data.entry[:, None]) < times))
    X = data.X[row] - data.X.mean(axis=0)
    ends = data.event[row] & (data.time[row] == times[slot])
    table = lifelines_fits.frame(np.hstack([X, X * np.log(times[slot, None])]), start=slot, stop=slot + 1, event=ends)
    fitted = CoxTimeVaryingFitter().fit(table, "event", fit_options=lifelines_fits.TIGHT)
    values = {
        "coefficients": fitted.params_,
        "standard errors": fitted.standard_errors_,
        "log likelihood": fitted.log_likelihood_,
    }
    return {name: PeerAnswer(value, "lifelines is given a row for each event time.") for name, value in values.items()}


ESTIMATORS = [
    KnownEstimator(
        "cox-diagnostics",
        CASES,
        measure,
        {"lifelines": from_lifelines},
        1e-9,
        lambda d: d.own and not {"causes", "large"}.intersection(d.features),
        claim="cox-efron",
    ),
    KnownEstimator("cox-formula", ["veteran", f"veteran+{VARIED[-1]}"], measure_formula, {}, 1e-9, claim="cox-efron"),
    KnownEstimator(
        "cox-log-time",
        ["leukemia", "larynx", "stanford", "lung+entry", f"lung+{VARIED[-1]}"],
        measure_time_interaction,
        {"lifelines": time_interaction_from_lifelines},
        1e-9,
    ),
]

CHECKS = [estimator.check() for estimator in ESTIMATORS]
