"""Reading the frozen values."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from riskset_validation.datasets.dataset import Sample
from riskset_validation.peers.data import PeerData

VALUES = Path(__file__).parent / "values"


def checksum(sample: Sample) -> float:
    """A number that changes if a peer's package ever changes the data."""
    data = PeerData.of(sample)
    columns = [data.X, data.time, data.cause, *([] if data.lower is None else [data.lower])]
    return float(np.abs(np.column_stack(columns)).sum(axis=1) @ np.sqrt(np.arange(len(sample)) + 1))


def frozen_values(estimator: str, case: str, sample: Sample) -> dict[str, np.ndarray]:
    """R's answers by quantity; none if R was not run on these very data."""
    values = dict(_read(estimator).get(case, {}))
    if not values or not np.isclose(values.pop("checksum"), checksum(sample), rtol=1e-10, atol=0):
        return {}
    return {quantity: np.array(value, dtype=float) for quantity, value in values.items()}


def r_versions() -> dict[str, str]:
    return {f"{package} (frozen)": version for package, version in _read("versions").items()}


@cache
def _read(name: str) -> dict[str, Any]:
    path = VALUES / f"{name}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
