"""lifelines' Weibull regression as a plugin, for benchmarks and as a reference for other models."""

import numpy as np

import riskset as rs
from riskset.backend import independent_columns
from riskset_validation.extras import require
from riskset_validation.peers.lifelines_fits import frame


class LifelinesWeibull(rs.HazardModel):
    """lifelines' `WeibullAFTFitter`: H(t | x) = (t / exp(β₀ + xβ))^ρ.

    Its optimiser depends on units, so columns are standardised and times divided by their mean. Columns that add
    nothing are left out. It refuses a time of 0, which therefore becomes half the shortest positive time.

    Args:
        penalizer: lifelines' ridge penalty, on the standardised coefficients.
    """

    penalizer: float = 0.0

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY
    smooth = True

    def _fit(self, X: np.ndarray, y: rs.Outcome) -> None:
        require("lifelines")
        from lifelines import WeibullAFTFitter

        self.centre_, self.unit_ = X.mean(axis=0), float(np.median(y.time[y.time > 0]))
        spread = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
        scaled = (X - self.centre_) / spread
        kept = np.isfinite(spread) if self.penalizer else independent_columns(scaled.T @ scaled)
        optional = {"entry_col": y.entry / self.unit_} if y.entry.any() else {}
        optional |= {"weights_col": y.weight} if y.has_weights else {}
        time = np.maximum(y.time, y.time[y.time > 0].min() / 2) / self.unit_
        table = frame(scaled[:, kept], time=time, event=y.event, **optional)
        fitted = WeibullAFTFitter(penalizer=self.penalizer).fit(
            table, "time", "event", fit_options={"ftol": 1e-14, "maxiter": 500}, **{name: name for name in optional}
        )
        location, self.slopes_ = fitted.params_["lambda_"], np.zeros(X.shape[1])
        self.slopes_[kept] = [location[f"x{j}"] for j in range(len(self.slopes_[kept]))] / spread[kept]
        self.intercept_, self.shape_ = location["Intercept"], float(np.exp(fitted.params_["rho_"]["Intercept"]))

    def _cumulative_hazard(self, X: np.ndarray, times: np.ndarray) -> np.ndarray:
        return np.outer(np.exp(np.minimum(self._risk(X), 600)), (times / self.unit_) ** self.shape_)

    def _risk(self, X: np.ndarray) -> np.ndarray:
        return -self.shape_ * (self.intercept_ + (X - self.centre_) @ self.slopes_)


SPECS = [rs.ModelSpec("lifelines-weibull", LifelinesWeibull, precision=1e-6, peer="lifelines")]
