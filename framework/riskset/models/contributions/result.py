"""The shares as a result, with its table and its two plots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.data.columns import Column, plain
from riskset.display.plot_style import COLORS, GUIDE, axes, literal
from riskset.display.tables import summary_table
from riskset.errors import DataError
from riskset.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

MOST_DOTS = 2_000


@dataclass(frozen=True)
class Shares:
    """What one of the methods found for the complete rows. The fields are those of `Contributions`."""

    names: tuple[str, ...]
    values: Floats
    base: float
    score: Floats
    method: str
    description: str


@dataclass(frozen=True, eq=False, repr=False)
class Contributions:
    """Each predictor's share of each row's risk score: `base + values.sum(axis=1)` is `score`.

    Attributes:
        values: Rows × `names`. A row that has no prediction has NaN.
        base: The score from which the shares count.
        score: What `predict` gives for each row.
        labels: The index of the rows.
        method: "exact" or "sampled"; `description` says more.
        cause: The cause whose score it is, if there are several.
        predictors: The rows' own values, for the plots.
    """

    names: tuple[str, ...]
    values: Floats
    base: float
    score: Floats
    labels: Sequence[Any]
    method: str
    description: str
    cause: Any
    predictors: Mapping[str, Column]

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype, copy=copy)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def to_frame(self) -> "pd.DataFrame":
        """The shares, with a row for each row of X and a column for each predictor."""
        import pandas as pd

        return pd.DataFrame(self.values, index=self.labels, columns=list(self.names), copy=True)

    def summary(self) -> "pd.DataFrame":
        """The mean size and the range of each predictor's shares, the largest first."""
        size = np.nanmean(np.abs(self.values), axis=0)
        order = np.argsort(-size, kind="stable")
        columns = {
            "mean size": size[order],
            "lowest": np.nanmin(self.values, axis=0)[order],
            "highest": np.nanmax(self.values, axis=0)[order],
        }
        rows = "1 row" if len(self) == 1 else f"{len(self):,} rows"
        title = f"Shares of the {self._score_name} in {rows}, from a base of {self.base:.4g}"
        return summary_table(columns, [self.names[j] for j in order], title, [self.description])

    def __repr__(self) -> str:
        return repr(self.summary())

    def plot(self, row: int | None = None, *, ax: Any = None, top: int = 15) -> Any:
        """Draw the `top` predictors, and return the axes.

        Args:
            row: A position, counting from 0. Its shares are drawn as steps from the base to its score. Without it,
                every row is a dot, coloured by its value of the predictor; past 2,000 rows, an even selection is.
        """
        if not isinstance(top, Integral) or top < 1:
            raise DataError(f"top must be 1 or more, not {top!r}.")
        if row is None:
            return self._plot_all(ax, top)
        if not isinstance(row, Integral) or not -len(self) <= row < len(self):
            raise DataError(f"row must be a position from 0 to {len(self) - 1:,}, not {row!r}.")
        if np.isnan(self.score[row]):
            raise DataError(f"The row at position {row} has missing values, and so no score to plot.")
        return self._plot_row(row, ax, top)

    @property
    def _score_name(self) -> str:
        return "risk score" if self.cause is None else f"risk score for cause {self.cause}"

    def _plot_row(self, row: int, ax: Any, top: int) -> Any:
        order = np.argsort(-np.abs(self.values[row]), kind="stable")
        shares, names = self.values[row, order[:top]], [self._with_value(self.names[j], row) for j in order[:top]]
        if len(order) > top:
            shares, names = np.append(shares, self.values[row, order[top:]].sum()), [*names, f"{len(order) - top} more"]
        ax = axes(ax, self._score_name, "", 1.5 + 0.3 * len(shares))
        ends, places = self.base + np.cumsum(shares), np.arange(len(shares))
        colors = [COLORS[1] if share > 0 else COLORS[0] for share in shares]
        bars = ax.barh(places, shares, left=ends - shares, color=colors, height=0.65)
        ax.bar_label(bars, [f"{share:+.3g}" for share in shares], padding=3, fontsize="small")
        ax.vlines(ends[:-1], places[:-1] - 0.325, places[1:] + 0.325, color="0.45", linewidth=0.7)
        ax.axvline(self.base, **GUIDE)
        ax.use_sticky_edges = False
        ax.margins(x=0.18)
        ax.set_title(f"From a base of {self.base:.3g} to a score of {self.score[row]:.3g}", fontsize="medium")
        return _name_the_lines(ax, names)

    def _plot_all(self, ax: Any, top: int) -> Any:
        order = np.argsort(-np.nanmean(np.abs(self.values), axis=0), kind="stable")[:top]
        rows = np.flatnonzero(~np.isnan(self.score))
        rows = rows[:: -(-len(rows) // MOST_DOTS)]
        hidden = f"top {top} of {len(self.names):,} predictors" if len(self.names) > top else ""
        ax = axes(ax, f"share of the {self._score_name}", hidden, 1.4 + 0.36 * len(order))
        heights = np.random.default_rng(0).uniform(-0.3, 0.3, len(rows))
        dots = None
        for place, j in enumerate(order):
            shares, rank = self.values[rows, j], self._ranks(self.names[j], rows)
            known = ~np.isnan(rank)
            ax.scatter(shares[~known], place + heights[~known], s=8, color="0.55", linewidths=0)
            if known.any():
                style = {"s": 8, "cmap": "viridis", "vmin": 0, "vmax": 1, "linewidths": 0}
                dots = ax.scatter(shares[known], place + heights[known], c=rank[known], **style)
        if dots is not None:
            bar = ax.figure.colorbar(dots, ax=ax, label="value, if a number", aspect=35)
            bar.set_ticks([0, 1], labels=["low", "high"])
        ax.axvline(0, **GUIDE)
        return _name_the_lines(ax, [self.names[j] for j in order])

    def _with_value(self, name: str, row: int) -> str:
        if (column := self.predictors.get(name)) is None:
            return name
        if column.missing[row]:
            return f"{name} missing"
        value = plain(column.values[row] if column.levels is None else column.levels[column.values[row]])
        return f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}"

    def _ranks(self, name: str, rows: Ints) -> Floats:
        """Where each value stands among the distinct ones, from 0 to 1. A category or a missing value has NaN."""
        ranks = np.full(len(rows), np.nan)
        if (column := self.predictors.get(name)) is not None and column.levels is None:
            levels, codes = column[rows].labelled()
            ranks[codes >= 0] = codes[codes >= 0] / (len(levels) - 1) if len(levels) > 1 else 0.5
        return ranks


def _name_the_lines(ax: Any, names: Sequence[str]) -> Any:
    ax.set_yticks(np.arange(len(names)), [literal(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    return ax
