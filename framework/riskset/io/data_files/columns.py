"""Which of a file's columns play which part in a fit."""

from collections.abc import Sequence
from dataclasses import dataclass

from riskset.errors import DataError


@dataclass(frozen=True)
class Columns:
    """The options of `riskset fit` that describe the study.

    Attributes:
        time: When each row ends. Of several columns, also written "a,b", the first that is filled counts.
        lower, upper: In place of `time` and `event`, the times between which the event lies.
        start: Makes those times, and any `entry`, count from this column: in days, if they hold dates.
        closing_date: When follow-up ended. Censored rows with no `time` end then, and so do rows that end later.
        censored: The event values that mean censored, as the user typed them; "none" if nobody is.
        one_row_per: An identifier whose rows repeat one patient, so that only the first is kept.
        drop_incomplete: Leave out rows with missing values even where that depends on how they ended.
        predictors: By default those of `formula`, or else all other columns but identifiers and dates.
        other_formulas: The model's further formulas, such as that of a shape. Their columns are read too.
    """

    time: str | Sequence[str] = ()
    event: str | None = None
    start: str | None = None
    entry: str | None = None
    weight: str | None = None
    subject: str | None = None
    cluster: str | None = None
    strata: Sequence[str] = ()
    offset: str | None = None
    censored: Sequence[str] = ()
    closing_date: str | None = None
    one_row_per: str | None = None
    drop_incomplete: bool = False
    predictors: Sequence[str] | None = None
    formula: str | None = None
    other_formulas: Sequence[str] = ()
    lower: str | None = None
    upper: str | None = None

    def __post_init__(self) -> None:
        if self.lower is None and self.upper is None:
            if not self.times or self.event is None:
                raise DataError(
                    "Name the outcome's columns with --time and --event; or with --lower and --upper, if events are "
                    "known only to lie between two times."
                )
            return
        others = {"time": self.time, "event": self.event, "censored": self.censored, "closing-date": self.closing_date}
        if given := [f"--{option}" for option, value in others.items() if value]:
            raise DataError(
                f"{' and '.join(given)} cannot be combined with --lower and --upper, which already say when and how "
                "each row ends. A row that is right censored has its last time in --lower, and an empty --upper."
            )
        if self.lower is None or self.upper is None:
            raise DataError("--lower and --upper go together: the last time without the event, and the first with it.")

    @property
    def has_bounds(self) -> bool:
        return self.lower is not None

    @property
    def times(self) -> list[str]:
        """The columns of `time`; or else the lower and the upper end."""
        if self.lower is not None and self.upper is not None:
            return [self.lower, self.upper]
        return [self.time] if isinstance(self.time, str) else list(self.time)

    @property
    def outcome(self) -> dict[str, str]:
        """The columns of the outcome besides `times`, by their part."""
        roles = ("event", "start", "entry", "weight", "subject", "cluster")
        return {role: getattr(self, role) for role in roles if getattr(self, role) is not None}

    @property
    def beside(self) -> list[str]:
        """The columns of X that are no predictors."""
        return [*self.strata, self.offset] if self.offset else list(self.strata)

    @property
    def labels(self) -> list[str]:
        """The columns that must be read as they are spelt."""
        names = [*self.strata, *(name for name in (self.subject, self.cluster, self.one_row_per) if name)]
        # What means censored may be a usual marker of missing values, such as NA.
        return [*names, self.event] if self.censored and self.event else names
