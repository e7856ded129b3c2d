"""The look that all plots share."""

from typing import Any

# Okabe and Ito's palette, which colour-blind readers can tell apart, without its yellow.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", ":", "-.")
GUIDE = {"color": "0.45", "linewidth": 0.9, "linestyle": "--", "zorder": 0}


def line_style(position: int) -> dict[str, Any]:
    """The colour of a plot's nth line, and a dash pattern once the colours have all been used."""
    return {"color": COLORS[position % len(COLORS)], "linestyle": DASHES[position // len(COLORS) % len(DASHES)]}


def literal(text: object) -> str:
    """Users' text as a label: matplotlib reads $...$ as mathematics, and hides legend entries that start with _."""
    shown = str(text).replace("$", r"\$")
    return f" {shown}" if shown.startswith("_") else shown


def axes(ax: Any, x_label: str, y_label: str, height: float = 4.0) -> Any:
    """The user's axes, or new ones, with labels."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(6.4, height), layout="constrained")
    ax.set_xlabel(literal(x_label))
    ax.set_ylabel(literal(y_label))
    ax.spines[["top", "right"]].set_visible(False)
    return ax
