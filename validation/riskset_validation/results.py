"""Verdicts, and the report that collects them."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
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
    curves: Overlay | None = None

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
    """A finding, with where it was made. A failure has Python that will `reproduce` it."""

    model: str
    kind: str
    check: str
    dataset: str
    peer: str | None
    verdict: Verdict
    difference: float | None
    tolerance: float | None
    detail: str
    reproduce: str = field(default="", repr=False)
    curves: Overlay | None = field(default=None, repr=False)

    @property
    def passed(self) -> bool:
        return self.verdict in (Verdict.AGREES, Verdict.MAPPED)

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


@dataclass(frozen=True)
class Report:
    results: Sequence[Result]
    versions: Mapping[str, str]

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.verdict is Verdict.FAILED]

    @property
    def by_model(self) -> dict[str, list[Result]]:
        return group_by(self.results, lambda result: result.model)

    @property
    def peer_faults(self) -> dict[str, list[Result]]:
        """By the sentence that names each fault."""
        faults = [result for result in self.results if result.verdict is Verdict.PEER_FAULT]
        return group_by(faults, lambda result: result.detail.partition(" Evidence: ")[0])

    def evidence(self, model: str) -> str:
        """The level of evidence that a model reached, in a sentence."""
        results = self.by_model[model]
        if failed := {result.check.partition("/")[0] for result in results if result.verdict is Verdict.FAILED}:
            return f"none. It fails {', '.join(sorted(failed))}."
        passed = [result for result in results if result.passed]
        if peers := list(dict.fromkeys(result.peer for result in passed if result.kind == "agreement" and result.peer)):
            return f"agreement. Its numbers match those of {', '.join(peers)}."
        if kinds := list(dict.fromkeys(result.kind for result in passed)):
            return f"behaviour. It passes the checks of {', '.join(kinds)}; no implementation confirms its numbers."
        return "none. Every check was skipped."

    def to_json(self) -> str:
        rows = [asdict(result) for result in self.results]
        for row in rows:
            del row["curves"]
            if row["difference"] is not None and not math.isfinite(row["difference"]):
                row["difference"] = None
        return json.dumps({"results": rows, "versions": dict(self.versions)}, indent=1, allow_nan=False)
