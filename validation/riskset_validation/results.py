"""Verdicts, and the report that collects them."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

import numpy as np


class Verdict(StrEnum):
    AGREES = "agrees"
    MAPPED = "mapped"
    PEER_FAULT = "peer-fault"
    SKIPPED = "skipped"
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    """What a check found. `quantity` tells apart the findings of a check that has several."""

    verdict: Verdict
    detail: str = ""
    difference: float | None = None
    tolerance: float | None = None
    quantity: str = ""
    peer: str | None = None

    @classmethod
    def skipped(cls, reason: str, quantity: str = "", peer: str | None = None) -> "Finding":
        return cls(Verdict.SKIPPED, reason, quantity=quantity, peer=peer)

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
            return cls(Verdict.AGREES, "", 0.0, tolerance, quantity)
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
    """A finding, with where it was made."""

    model: str
    kind: str
    check: str
    dataset: str
    peer: str | None
    verdict: Verdict
    difference: float | None
    tolerance: float | None
    detail: str

    def __str__(self) -> str:
        against = f" against {self.peer}" if self.peer else ""
        size = ""
        if self.difference is not None and self.tolerance is not None:
            size = f" Difference {self.difference:.2g}, tolerance {self.tolerance:.2g}."
        return f"{self.verdict}: {self.model}, {self.check} on {self.dataset}{against}.{size} {self.detail}".strip()


@dataclass(frozen=True)
class Report:
    results: Sequence[Result]
    versions: Mapping[str, str]

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.verdict is Verdict.FAILED]

    def to_json(self) -> str:
        rows = [asdict(result) for result in self.results]
        for row in rows:
            if row["difference"] is not None and not math.isfinite(row["difference"]):
                row["difference"] = None
        return json.dumps({"results": rows, "versions": dict(self.versions)}, indent=1, allow_nan=False)
