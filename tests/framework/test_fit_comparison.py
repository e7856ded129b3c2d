import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import riskset as rs
from riskset_plugins import Cox, Parametric, RoystonParmar
from support import close

Z = stats.norm.ppf(0.975)
X = pd.DataFrame({"arm": list("aaaabbbb"), "age": [50, 60, np.nan, 55, 70, 45, 52, 66]})
Y = rs.Outcome([1, 2, 3, 4, 2, 5, 6, 7], [1, 1, 1, 0, 1, 0, 1, 0], weight=[1, 1, 1, 1, 1, 1, 1, 3])


def test_the_table_of_an_exponential_fit_has_its_closed_form():
    events, time = np.array([3, 2]), np.array([10, 34])
    table = rs.compare_fits(["exponential"], X[["arm"]], Y, by="arm", horizon=30).loc["exponential"]
    rate, loglik = events / time, events @ (np.log(events / time) - 1)

    def mean(rate):
        return -np.expm1(-30 * rate) / rate

    close(table[["log likelihood", "AIC", "BIC"]], [[loglik, 4 - 2 * loglik, 2 * np.log(10) - 2 * loglik]] * 2)
    close(table[["mean", "lifetime mean"]].T, [mean(rate), 1 / rate])
    close(table[["lower", "upper"]].T, [mean(rate * np.exp(sign * Z / np.sqrt(events))) for sign in (1, -1)])
    close(table["difference"]["b"], np.diff(mean(rate)))
    assert table["from"]["b"] < table["difference"]["b"] < table["to"]["b"]
    # Without groups, the arms count by their weights.
    close(rs.compare_fits({"flat": "exponential"}, X[["arm"]], Y)["mean"], [0.4, 0.6] @ (1 / rate))


def test_every_model_is_fitted_to_the_rows_that_all_can_use():
    models = {name: Parametric(formula=name, missing="drop") for name in ("arm", "age")}
    with pytest.warns(rs.DataWarning, match="1 of 8 rows were left out of every fit"):
        table = rs.compare_fits(models, X, Y)
    complete = X.age.notna().to_numpy()
    close(table["AIC"]["arm"], models["arm"].clone().fit(X[complete], Y[complete]).aic_)
    assert not hasattr(models["arm"], "coef_")


def test_one_cause_has_a_likelihood_but_no_mean():
    y = rs.Outcome(Y.time, [1, 2, 1, 0, 1, 2, 1, 0]).for_cause(1)
    table = rs.compare_fits(["exponential", "weibull"], X[["arm"]], y)
    assert list(table) == ["parameters", "log likelihood", "AIC", "BIC"]
    with pytest.raises(rs.EstimandError, match="gives no probability"):
        table.plot_survival()
    plt.close("all")


@pytest.mark.parametrize("in_intervals", [False, True])
def test_the_plots_draw_the_mixture_of_the_subjects_over_an_estimate_without_a_model(bc, in_intervals):
    X, y = bc
    y = rs.Outcome.between(np.floor(y.time), np.where(y.event, np.floor(y.time) + 1, np.inf)) if in_intervals else y
    table = rs.compare_fits({"$flat$": "exponential", "spline": RoystonParmar(df=2)}, X, y)
    rates = table.fits["$flat$"].predict_hazard(X, [1]).values
    survival, hazard = table.plot_survival(until=20), table.plot_hazard()
    times, drawn = survival.lines[0].get_data()
    close(drawn, np.exp(-rates * times).mean(axis=0))
    times, drawn = hazard.lines[0].get_data()
    close(drawn, (rates * np.exp(-rates * times)).sum(axis=0) / np.exp(-rates * times).sum(axis=0))
    labels = [text.get_text() for text in survival.get_legend().get_texts()]
    assert labels == [r"\$flat\$", "spline", "Turnbull" if in_intervals else "Kaplan-Meier", "end of follow-up"]
    plt.close("all")


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ("weibull", {}, "must be a list or a dict"),
        (["weibull", "weibull"], {}, "the same"),
        ([Cox()], {}, "no full likelihood"),
        (["wiebull"], {}, "For wiebull: family must be one of"),
        (["weibull"], {"by": "sex"}, "no column 'sex'"),
    ],
)
def test_what_cannot_be_compared_is_refused(models, options, message):
    with pytest.raises(rs.DataError, match=message):
        rs.compare_fits(models, X[["arm"]], Y, **options)
