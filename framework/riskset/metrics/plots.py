"""ROC and calibration plots. Drawing several on one axes compares models."""

from typing import TYPE_CHECKING, Any

from riskset.display.plot_style import GUIDE, axes, line_style, literal

if TYPE_CHECKING:
    from riskset.metrics.auc import Roc
    from riskset.metrics.calibration import Calibration
    from riskset.metrics.result import Metric


def plot_roc(roc: "Roc", ax: Any, label: str | None) -> Any:
    ax, style = _square(ax, "false positive rate", f"true positive rate {_by(roc.auc)}")
    name = f"{f'{label}: ' if label else ''}AUC {float(roc.auc):.3f}"
    ax.plot(roc.false_positive, roc.true_positive, label=literal(name), gid="model", **style)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    ax.legend(frameon=False, loc="lower right")
    return ax


def plot_calibration(calibration: "Calibration", ax: Any, label: str | None) -> Any:
    ax, style = _square(ax, f"predicted risk {_by(calibration)}", "observed risk")
    table = calibration.to_frame()
    name = f"{f'{label}: ' if label else ''}mean gap {calibration.value:.3f}"
    ax.plot(table.predicted, table.observed, marker="o", label=literal(name), gid="model", **style)
    ax.vlines(table.predicted, table.lower, table.upper, color=style["color"], alpha=0.5)
    top = min(1.05 * max(ax.dataLim.x1, ax.dataLim.y1, 0.01), 1.01)
    ax.set(xlim=(0, top), ylim=(0, top))
    ax.legend(frameon=False, loc="upper left")
    return ax


def _by(metric: "Metric") -> str:
    assert metric.times is not None
    _, of, cause = metric.name.partition(" for ")
    return f"{f'of {cause} ' if of else ''}by time {metric.times[0]:g}"


def _square(ax: Any, x_label: str, y_label: str) -> tuple[Any, dict[str, Any]]:
    ax = axes(ax, x_label, y_label, height=4.6)
    ax.set_aspect("equal")
    drawn = sum(line.get_gid() == "model" for line in ax.lines)
    if not drawn:
        ax.axline((0, 0), slope=1, **GUIDE)
    return ax, line_style(drawn)
