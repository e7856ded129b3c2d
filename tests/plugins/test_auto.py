import numpy as np
import pandas as pd
import pytest

import riskset as rs
from riskset_plugins import Auto, Cox
from riskset_validation import load
from support import close


def crossing(rows, seed):
    """Hazards that rise in one arm and fall in the other, with a U-shaped effect of age."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"age": random.uniform(-2, 2, rows), "arm": random.choice(["a", "b"], rows)})
    risk, shape = np.exp(0.5 * X.age.to_numpy() ** 2 - 0.7), np.where(X.arm == "a", 0.5, 2.5)
    time = (random.exponential(size=rows) / risk) ** (1 / shape)
    return X, rs.Outcome(np.minimum(time, 2), time < 2), lambda t: np.exp(-risk[:, None] * t ** shape[:, None])


def test_it_learns_what_cox_cannot_and_its_summary_shows_that():
    (X, y, _), (new, _, truth), times = crossing(1500, 0), crossing(300, 1), np.array([0.2, 0.6, 1.4])
    auto = Auto().fit(X, y)
    ours, of_cox = (
        np.abs(m.predict_survival(new, times).values - truth(times)).mean() for m in (auto, Cox().fit(X, y))
    )
    assert ours < of_cox / 3
    table = auto.summary()
    assert table["brier"]["(stack)"] < table["brier"]["cox (reference)"]
    close(sum(auto.weights_.values()), 1)


def test_gaps_and_new_levels_need_no_option():
    X, y, _ = crossing(200, 2)
    model = Auto().fit(X.mask(np.random.default_rng(0).random(X.shape) < 0.1), y)
    assert np.isfinite(model.predict({"age": [np.nan, 0], "arm": ["a", "new"]})).all()
    with pytest.raises(rs.DataError, match="missing values"):
        Auto(missing="raise").fit(X.mask(X.age > 1.9), y)


def test_wide_data_get_penalised_parts():
    random = np.random.default_rng(3)
    X = random.normal(size=(400, 400))
    time = random.exponential(np.exp(-X[:, 0] - X[:, 1]))
    model = Auto().fit(X[:100], rs.Outcome(time[:100], time[:100] > 0))
    assert max(model.weights_, key=model.weights_.get) == "lasso"
    assert np.corrcoef(model.predict(X[100:]), X[100:, 0] + X[100:, 1])[0, 1] > 0.85


def test_strata_leave_out_the_forest_and_causes_sum_to_one():
    sample = load("two-causes")
    X = sample.X.assign(site=np.arange(len(sample)) % 2)
    model = Auto(strata="site").fit(X, sample.y)
    assert "forest" not in model.weights_
    incidences = [model.predict_incidence(X[:5], [3, 8], cause=cause).values for cause in model.causes_]
    close(sum(incidences) + model.predict_event_free(X[:5], [3, 8]).values, 1, 1e-12)


def test_a_column_that_a_fold_lacks_altogether_costs_no_part():
    X, y, _ = crossing(150, 4)
    model = Auto().fit(X.assign(rare=[1.0] + [np.nan] * 149), y)
    assert model.summary()["brier"].drop("cox (reference)").notna().all()


@pytest.mark.filterwarnings("ignore::riskset.FitWarning")
def test_a_few_events_get_fewer_folds_and_one_is_refused():
    X, time = np.random.default_rng(0).normal(size=(30, 1)), np.arange(1, 31)
    model = Auto().fit(X, rs.Outcome(time, time <= 3))
    close(model.predict_survival(X, [10]).values.mean(), 27 / 30, 0.03)
    with pytest.raises(rs.DataError, match="needs at least 2, not 1"):
        Auto().fit(X, rs.Outcome(time, time == 1))
