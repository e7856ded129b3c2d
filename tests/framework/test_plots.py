import matplotlib.pyplot as plt
import numpy as np
import pytest

import riskset as rs
from riskset_plugins import Cox, FineGray
from support import close


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_curves_come_with_bands_marks_and_numbers_at_risk(A, y):
    _, given = plt.subplots()
    ax = rs.kaplan_meier(y).plot(given)
    curve, marks = ax.lines
    assert (ax is given, ax.get_ylabel(), len(ax.collections)) == (True, "survival", 1)
    close(curve.get_xydata()[:3], [[0, 1], [2, 0.9], [3, 0.7]])
    assert marks.get_xdata().tolist() == [3, 8, 11]
    assert [text.get_text() for text in ax.texts] == ["at risk", *(str((A.time >= t).sum()) for t in ax.get_xticks())]


def test_axis_labels_come_from_the_estimand(D, causes):
    X = D[["x"]]
    assert rs.aalen_johansen(causes, 2).plot().get_ylabel() == "cumulative incidence of cause 2"
    assert rs.CauseSpecific(Cox()).fit(X, causes).predict_survival(X[:2]).plot().get_ylabel() == "event-free survival"
    assert Cox().fit(X, causes.for_cause(1)).plot().get_xlabel().startswith("cause-specific hazard ratio")
    assert FineGray(cause=1).fit(X, causes).plot().get_xlabel().startswith("subdistribution hazard ratio")


def test_labels_stay_text(A, y):
    ax = rs.kaplan_meier(y, by=A.g.map({"a": "$1 to $\\x", "b": "_other"})).plot()
    ax.figure.canvas.draw()
    assert len(ax.get_legend().texts) == 2


def test_diagnostic_plots_show_the_numbers_behind_them(A, y):
    cox = Cox().fit(A[["x"]], y)
    points = cox.plot_schoenfeld(A, y, "x", transform="identity").collections[0].get_offsets()
    close(points, np.column_stack([A.time[A.event == 1], cox.residuals(A, y, "scaled_schoenfeld")]))
    close(cox.plot_martingale(A, y, "x").collections[0].get_offsets(), np.column_stack([A.x, cox.residuals(A, y)]))
    assert [label.get_text() for label in cox.plot_martingale(A, y, "g").get_xticklabels()] == ["a", "b"]
    profile = cox.profile(A, y, "x")
    close(profile.plot().lines[-1].get_xydata(), [[profile.lower, -1.920729], [profile.upper, -1.920729]])
    close(rs.kaplan_meier(y).plot_log_minus_log().lines[0].get_xydata()[0], [2, np.log(-np.log(0.9))])


def test_metric_plots_can_share_axes(A, y):
    ax = rs.metrics.roc(y, A.x, 4).plot(label="x")
    rs.metrics.roc(y, A.z, 4).plot(ax, label="z")
    assert len({line.get_color() for line in ax.lines}) == 3
    curves = rs.kaplan_meier(y).select([4])
    close(rs.metrics.calibration(y, curves, 4).plot().lines[-1].get_xydata(), [0.3, 0.3])
