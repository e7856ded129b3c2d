"""What a check finds, and the verdicts that it can give."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, TypeVar

import numpy as np

Overlay = tuple[list[float], list[float], list[float]]
Key = TypeVar("Key")


class Verdict(StrEnum):
    """How a check ended."""

    AGREES = "agrees"
    MAPPED = "mapped"
    PEER_FAULT = "peer-fault"
    LIMITED = "limited"
    INFO = "info"
    SKIPPED = "skipped"
    FAILED = "failed"

    @property
    def is_agreement(self) -> bool:
        """Whether something was compared, and agreed."""
        return self in (Verdict.AGREES, Verdict.MAPPED)


@dataclass(frozen=True)
class SideBySide:
    """One quantity on a user's own data, as each library gives it.

    Attributes:
        labels: The coefficients' names or, for curves, the rows that they are for.
        times: The times of curves, or None for coefficients.
        values: For each library, a value for each label, or labels × times.
    """

    labels: list[str]
    times: list[float] | None
    values: dict[str, list[Any]]


@dataclass(frozen=True)
class Finding:
    """What a check found.

    Attributes:
        detail: What was seen. A failure is also given its check's `procedure` and `advice`.
        quantity: Tells apart the findings of a check that has several.
        caveat: A sentence that belongs in the model's evidence, such as "It uses no predictors."
    """

    verdict: Verdict
    detail: str = ""
    difference: float | None = None
    tolerance: float | None = None
    quantity: str = ""
    peer: str | None = None
    curves: Overlay | None = None
    caveat: str = ""
    side_by_side: SideBySide | None = None

    def with_curves(self, times: np.ndarray, got: Any, expected: Any) -> "Finding":
        """Keep the pair of curves that differ most, if this is a disagreement about curves at `times`."""
        got, expected = np.asarray(got, dtype=float), np.asarray(expected, dtype=float)
        if (
            self.verdict not in (Verdict.FAILED, Verdict.PEER_FAULT)
            or got.shape[-1:] != times.shape
            or got.shape != expected.shape
        ):
            return self
        got, expected = got.reshape(-1, len(times)), expected.reshape(-1, len(times))
        row = differences(got, expected).max(axis=1).argmax()
        return replace(self, curves=(times.tolist(), got[row].tolist(), expected[row].tolist()))

    @classmethod
    def skipped(cls, reason: str, quantity: str = "", peer: str | None = None) -> "Finding":
        return cls(Verdict.SKIPPED, reason, quantity=quantity, peer=peer)

    @classmethod
    def info(cls, detail: str, quantity: str = "", caveat: str = "") -> "Finding":
        """Something worth knowing, for which nothing was compared with an expected value."""
        return cls(Verdict.INFO, detail, quantity=quantity, caveat=caveat)

    @classmethod
    def within(cls, difference: float, tolerance: float, complaint: str, quantity: str = "") -> "Finding":
        if difference <= tolerance:
            return cls(Verdict.AGREES, "", float(difference), float(tolerance), quantity)
        return cls(Verdict.FAILED, complaint, float(difference), float(tolerance), quantity)

    @classmethod
    def compare(cls, got: Any, expected: Any, tolerance: float, complaint: str = "", quantity: str = "") -> "Finding":
        """Compare two arrays by `differences`. A failure quotes both values where they differ most."""
        got, expected = np.atleast_1d(np.asarray(got, dtype=float), np.asarray(expected, dtype=float))
        if got.shape != expected.shape:
            return cls(
                Verdict.FAILED,
                f"{complaint} The shape is {got.shape}, not {expected.shape}.".strip(),
                None,
                tolerance,
                quantity,
            )
        gaps = differences(got, expected)
        if gaps.size == 0:
            return cls.info("There were no values to compare.", quantity)
        worst = np.unravel_index(gaps.argmax(), gaps.shape)
        values = f"Got {got[worst]:.10g}, expected {expected[worst]:.10g} at {list(map(int, worst))}."
        return cls.within(gaps[worst], tolerance, f"{complaint} {values}".strip(), quantity)


def differences(got: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Absolute differences, relative where the expected value is above 1. NaN matches only NaN."""
    with np.errstate(invalid="ignore"):
        gaps = np.abs(got - expected) / np.maximum(np.abs(expected), 1)
    same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    return np.where(same, 0, np.where(np.isnan(gaps), np.inf, gaps))


@dataclass(frozen=True)
class Result:
    """A finding, with where it was made.

    Attributes:
        configuration: The parameters, other than the defaults, that all of the check's fits had, each as its `repr`.
            It is None if the check never fitted the model.
        reproduce: For a failure, Python that shows it again.
    """

    model: str
    kind: str
    check: str
    dataset: str
    peer: str | None
    verdict: Verdict
    difference: float | None
    tolerance: float | None
    detail: str
    configuration: Mapping[str, str] | None = None
    caveat: str = ""
    reproduce: str = field(default="", repr=False)
    curves: Overlay | None = field(default=None, repr=False)
    side_by_side: SideBySide | None = field(default=None, repr=False)

    @property
    def check_name(self) -> str:
        """The check without its quantity."""
        return self.check.partition("/")[0]

    @property
    def passed(self) -> bool:
        return self.verdict.is_agreement

    @property
    def against(self) -> str:
        """The peer of an agreement check, or else the kind of check."""
        return self.peer if self.kind == "agreement" and self.peer else self.kind

    def __str__(self) -> str:
        against = f" against {self.peer}" if self.peer else ""
        size = ""
        if self.difference is not None and self.tolerance is not None:
            size = f" Difference {self.difference:.2g}, tolerance {self.tolerance:.2g}."
        return f"{self.verdict}: {self.model}, {self.check} on {self.dataset}{against}.{size} {self.detail}".strip()


def group_by(results: Iterable[Result], key: Callable[[Result], Key]) -> dict[Key, list[Result]]:
    groups: dict[Key, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups
