"""Datasets with something added, named like "rossi+entry+weights". No variant uses random numbers."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from riskset.backend import check_choice
from riskset.plugin.registry import registry
from riskset_validation.datasets.dataset import Dataset, Sample

_loaded: dict[tuple[str, str], Sample] = {}


def _cycle(sample: Sample, period: int, stride: int = 1) -> np.ndarray:
    return np.arange(len(sample)) * stride % period


def _entry(sample: Sample) -> Sample:
    """Half of the rows enter late, each at an observed time, so that both ends of (entry, time] are tried."""
    time, times = sample.y.lower, np.append(0, np.unique(sample.y.time))
    wanted = time * np.maximum(_cycle(sample, 10, 7) - 4, 0) / 8
    return sample.changed(entry=times[np.searchsorted(times, wanted, side="right") - 1])


def _untied(sample: Sample) -> Sample:
    gap = np.diff(np.unique(sample.y.time)).min()
    return sample.changed(time=sample.y.time + gap * (1 + _cycle(sample, len(sample))) / (len(sample) + 1))


def _visits(sample: Sample) -> Sample:
    """Of every five events, two stay exact, two are found at the next of regular visits, and one is left censored."""
    y, kind = sample.y, _cycle(sample, 5, 2)
    gap = np.median(y.time[y.event]) / 2
    visit = np.maximum(np.ceil(y.time / gap), 1)
    upper = np.where(y.event & (kind >= 2), visit * gap, y.time)
    lower = np.select([kind < 2, kind < 4], [y.lower, (visit - 1) * gap], 0)
    return sample.changed(time=upper, lower=np.maximum(lower, y.entry))


VARIANTS: dict[str, Callable[[Sample], Sample]] = {
    "entry": _entry,
    "visits": _visits,
    "untied": _untied,
    "tied": lambda s: s.changed(time=np.ceil(s.y.time)),
    "counts": lambda s: s.changed(weight=1 + _cycle(s, 3)),
    "weights": lambda s: s.changed(weight=0.5 + _cycle(s, 4) * 0.375),
    "clusters": lambda s: s.changed(cluster=_cycle(s, len(s) // 4)),
    "strata": lambda s: replace(s, X=s.X.assign(stratum=_cycle(s, 7) % 3), strata="stratum"),
    "offset": lambda s: replace(s, X=s.X.assign(offset=(_cycle(s, 5) - 1) / 8), offset="offset"),
    "first-cause": lambda s: replace(s, y=s.y.for_cause(s.y.causes[0])),
}


def load(name: str) -> Sample:
    """The data of a registered dataset, or of a variant such as "rossi+strata"."""
    return load_variant(None, name)


def load_variant(dataset: Dataset | None, name: str) -> Sample:
    """As `load`, where the dataset may be passed because this process has not registered it."""
    base, *variants = name.split("+")
    dataset = dataset or registry().find("datasets", base).item
    key = (dataset.name, dataset.source)
    if key not in _loaded:
        _loaded[key] = dataset.load()
    sample = _loaded[key]
    for variant in variants:
        check_choice("A dataset's variant", variant, VARIANTS)
        sample = VARIANTS[variant](sample)
    return replace(sample, X=sample.X.copy())
