"""Which of a file's columns play which part in a fit."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Columns:
    """The options of `riskset fit` that describe the study.

    Attributes:
        time: When each row ends. Of several columns, also written "a,b", the first that is filled counts.
        start: Makes `time`, and any `entry`, count from this column: in days, if they hold dates.
        closing_date: When follow-up ended. Censored rows with no `time` end then, and so do rows that end later.
        censored: The event values that mean censored, as the user typed them; "none" if nobody is.
        one_row_per: An identifier whose rows repeat one patient, so that only the first is kept.
        drop_incomplete: Leave out rows with missing values even where that depends on how they ended.
        predictors: By default those of `formula`, or else all other columns but identifiers and dates.
    """

    time: str | Sequence[str]
    event: str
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

    @property
    def times(self) -> list[str]:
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
        return [*names, self.event] if self.censored else names
