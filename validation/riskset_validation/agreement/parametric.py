"""Regressions on a standard family or on a spline: estimates, curves, quantiles and means, with their errors."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.agreement.compare import Getters, KnownEstimator, fit_if_finite, offered
from riskset_validation.checks.check import CheckContext, probe_rows, probe_times
from riskset_validation.datasets.dataset import Dataset, Sample
from riskset_validation.peers import lifelines_fits
from riskset_validation.peers.data import PeerAnswer, PeerData, Unsupported

FAMILIES = {
    "exponential-aft": None,
    "weibull-aft": "WeibullAFTFitter",
    "lognormal-aft": "LogNormalAFTFitter",
    "loglogistic-aft": "LogLogisticAFTFitter",
    "gompertz-ph": None,
    "gamma-aft": None,
    "generalized-gamma-aft": None,
}
SPLINES = [f"royston-parmar-{scale}" for scale in ("hazard", "odds", "normal")]
# Only under proportional hazards may predictors change between a subject's rows, or events recur.
PROPORTIONAL = ("exponential-aft", "weibull-aft", "gompertz-ph", "royston-parmar-hazard")
TAKE_TIME_ZERO = ("exponential-aft", "gompertz-ph")

EVERYTHING = "lung+entry+visits+strata+counts+offset+clusters"
VARIED = "entry counts strata offset clusters visits entry+visits"
CASES = ["lung", "gbsg2", "veteran", "diabetes", *(f"lung+{variant}" for variant in VARIED.split()), EVERYTHING]
# How a spline's knots follow weights that are not whole numbers is a matter of taste, so only families have these.
FRACTIONAL_WEIGHTS = ["lung+weights", "lung+visits+weights+offset+clusters"]
WITH_A_SECOND_EFFECT = ["lung", "diabetes", "rossi+entry+visits+counts+clusters"]

PROBABILITIES = (0.25, 0.5)
FLEXSURV_FLOOR = "log likelihood, at least flexsurv's"
RSTPM2 = ("log likelihood by rstpm2", "coefficients by rstpm2", "curves by rstpm2")
# These rest on numerical derivatives, in R and in riskset, which are right to about 8 digits.
BY_DELTA_METHOD = ("survival intervals", "hazard intervals", "restricted mean errors")
AS_COLUMNS = "The strata are given to lifelines as indicators, for both the location and the shape."


def questions(sample: Sample) -> dict[str, Any]:
    """Where intervals, quantiles and means are compared: on two rows, and up to twice the length of follow-up."""
    y = sample.y
    return {
        "few_rows": (probe_rows(len(sample), 2) + 1).tolist(),
        "few_times": [*np.quantile(y.time[y.event & (y.time > 0)], [0.1, 0.6]).tolist(), 2 * float(y.time.max())],
        "probabilities": PROBABILITIES,
        "has_survival": not (y.competing or y.is_recurrent),
    }


def measure(context: CheckContext, sample: Sample, second: str | None) -> Getters:
    """`second` is the parameter, if any, by which the first predictor gets an effect beyond the location."""
    extra: dict[str, Any] = {} if second is None else {second: str(sample.predictors.columns[0])}
    model: Any = fit_if_finite(context, sample, **extra)
    few, times = sample.X.iloc[probe_rows(len(sample), 2)], questions(sample)["few_times"]

    @cache
    def with_robust(robust: bool) -> Any:
        if "robust" in context.spec.model.parameter_names():
            return context.fit(sample, robust=robust, **extra)
        if robust or sample.y.needs_robust_variance:
            raise Unsupported("The model has no parameter robust.")
        return model

    def whole(with_errors: bool = False) -> rs.Curves:
        curves: rs.Curves = model.predict_survival(few, extend=True)
        if with_errors and not curves.evaluator.directions:
            raise Unsupported("The model gives no errors of quantiles and means.")
        return curves

    def interval(predict: Any) -> Any:
        curves = predict(few, times, level=0.95, extend=True)
        return [curves.lower, curves.upper]

    def cumulative_hazard() -> Any:
        X = sample.X.iloc[probe_rows(len(sample))]
        return model.predict_cumulative_hazard(X, probe_times(sample.y), extend=True).values

    getters = {
        "log likelihood": lambda: offered(model, "loglik_"),
        "coefficients": lambda: offered(model, "coef_"),
        "standard errors": lambda: offered(with_robust(False), "se_"),
        "robust standard errors": lambda: offered(with_robust(True), "se_"),
        "dfbeta": lambda: offered(model, "residuals")(sample.X, sample.y, "dfbeta")[probe_rows(len(sample))],
        "curves": cumulative_hazard,
        "survival intervals": lambda: interval(model.predict_survival),
        # Times the time, so that one tolerance suits every unit.
        "hazards": lambda: model.predict_hazard(few, times, extend=True).values * times,
        "hazard intervals": lambda: np.multiply(interval(model.predict_hazard), times),
        "quantiles": lambda: [whole().quantile(p) for p in PROBABILITIES],
        "quantile intervals": lambda: [whole(True).quantile_interval(p) for p in PROBABILITIES],
        "restricted means": lambda: whole().restricted_mean(times[-1]),
        "restricted mean errors": lambda: whole(True).restricted_mean_se(times[-1]),
    }
    again = {name: getters[name.removesuffix(" by rstpm2")] for name in RSTPM2}
    return getters | again | {FLEXSURV_FLOOR: getters["log likelihood"]}


def from_lifelines(sample: Sample, fitter: str, on_shape: bool) -> dict[str, PeerAnswer]:
    """Its optimiser depends on units, so the columns are standardised, and the coefficients scaled back."""
    data, rows, few = PeerData.of(sample), probe_rows(len(sample)), probe_rows(len(sample), 2)
    if (data.time <= 0).any():
        raise Unsupported("lifelines takes no time of 0.")
    spread = data.X.std(axis=0)
    X = (data.X - data.X.mean(axis=0)) / spread
    strata = np.empty((len(X), 0)) if data.strata is None else np.eye(data.strata.max() + 1)[data.strata, 1:]
    for_location, for_shape = np.hstack([X, strata]), np.hstack([X[:, : int(on_shape)], strata])
    fitted = lifelines_fits.fit_aft(fitter, replace(data, X=for_location), for_shape)

    table = lifelines_fits.frame(for_location, **{f"z{j}": column for j, column in enumerate(for_shape.T)})
    slopes = [(fitted.params_.index[0][0], f"x{j}") for j in range(len(spread))]
    asked = questions(sample)
    times = asked["few_times"]
    values = {
        "log likelihood": fitted.log_likelihood_,
        "coefficients": fitted.params_[slopes] / spread,
        "standard errors": fitted.standard_errors_[slopes] / spread,
        "curves": fitted.predict_cumulative_hazard(table.iloc[rows], times=probe_times(sample.y)).T,
        "hazards": fitted.predict_hazard(table.iloc[few], times=times).T * times,
    }
    if asked["has_survival"]:  # Its p is the share that survives.
        values["quantiles"] = [fitted.predict_percentile(table.iloc[few], p=1 - p) for p in PROBABILITIES]
    return {name: PeerAnswer(np.array(value), AS_COLUMNS if strata.size else "") for name, value in values.items()}


def _suits(dataset: Dataset, name: str) -> bool:
    unsuited = {"causes", "wide"} if name in PROPORTIONAL else {"causes", "wide", "start/stop"}
    return not unsuited.intersection(dataset.features)


def _estimator(name: str, cases: list[str], quick: list[str], fitter: str | None, second: str | None) -> KnownEstimator:
    peers = {"lifelines": partial(from_lifelines, fitter=fitter, on_shape=bool(second))} if fitter else {}
    return KnownEstimator(
        f"{name}-{second}" if second else name,
        cases,
        partial(measure, second=second),
        peers,
        tolerance=1e-8,
        # Without a peer in Python, there is nothing to compare with on other data.
        suits=partial(_suits, name=name) if peers and not second else lambda dataset: False,
        tolerances=dict.fromkeys(BY_DELTA_METHOD, 1e-7),
        for_r=questions,
        floors=[FLEXSURV_FLOOR],
        quick=quick,
        takes_intervals=True,
    )


def _cases(name: str) -> list[str]:
    return [
        *CASES,
        *(FRACTIONAL_WEIGHTS if name in FAMILIES else []),
        *(["stanford", "recur"] if name in PROPORTIONAL else []),
        *(["bmt+first-cause"] if name in TAKE_TIME_ZERO else []),
    ]


ESTIMATORS = [
    *(
        _estimator(name, _cases(name), ["lung", "diabetes", EVERYTHING], FAMILIES.get(name), None)
        for name in [*FAMILIES, *SPLINES]
    ),
    *(
        _estimator(name, WITH_A_SECOND_EFFECT, ["lung"], fitter, "shape")
        for name, fitter in FAMILIES.items()
        if name != "exponential-aft"
    ),
    *(_estimator(name, WITH_A_SECOND_EFFECT, ["lung"], None, "varying") for name in SPLINES),
]

CHECKS = [estimator.check() for estimator in ESTIMATORS]
