"""Count how often the parametric models' 95% intervals hold the truth, in simulated trials.

    python -m riskset_validation.reference.count_coverage

Each trial has 600 patients in two arms, who are followed for 3 to 6 years. The intervals are those of the treatment's
coefficient, and of the treated arm's 30-year mean. The run takes about five minutes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import integrate, stats

import riskset as rs
from riskset_plugins import Parametric, RoystonParmar

TRIALS, PATIENTS, EFFECT, HORIZON = 1_000, 600, 0.4, 30
# The true distribution, given exp(coefficient × arm).
TRUTHS: dict[str, Callable[[Any], Any]] = {
    "exponential": lambda ratio: stats.expon(scale=6 * ratio),
    "weibull": lambda ratio: stats.weibull_min(1.3, scale=6 * ratio),
    "lognormal": lambda ratio: stats.lognorm(1, scale=4 * ratio),
    "loglogistic": lambda ratio: stats.fisk(1.6, scale=4 * ratio),
    "gompertz": lambda ratio: stats.gompertz(0.5 * ratio, scale=5),
    "gamma": lambda ratio: stats.gamma(1.6, scale=3.5 * ratio),
    "generalized-gamma": lambda ratio: stats.gengamma(4, 0.6, scale=0.5 * ratio),
    "spline": lambda ratio: stats.weibull_min(1.3, scale=6 * ratio ** (-1 / 1.3)),
}


def coverage(name: str, trials: int = TRIALS) -> np.ndarray:
    """The share of intervals that cover: for the coefficient, and for the mean. A fit that fails covers neither."""
    random, arm = np.random.default_rng(2027), np.arange(PATIENTS) % 2
    truth, true_mean = (
        TRUTHS[name](np.exp(EFFECT * arm)),
        integrate.quad(TRUTHS[name](np.exp(EFFECT)).sf, 0, HORIZON)[0],
    )
    model, covers = RoystonParmar() if name == "spline" else Parametric(family=name), np.zeros((trials, 2))
    for trial in range(trials):
        time, end = truth.rvs(random_state=random), random.uniform(3, 6, PATIENTS)
        if model.fit({"arm": arm}, rs.Outcome(np.minimum(time, end), time <= end)).converged_:
            lower, upper = model.predict_survival({"arm": [1]}, extend=True).restricted_mean_interval(HORIZON)
            covers[trial] = abs(model.coef_[0] - EFFECT) < 1.96 * model.se_[0], lower[0] < true_mean < upper[0]
    return covers.mean(axis=0)


if __name__ == "__main__":
    for name in TRUTHS:
        print(name, *coverage(name), flush=True)
