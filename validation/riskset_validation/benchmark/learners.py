"""The learners of a benchmark: unfitted models, with their parameters and search spaces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import riskset as rs
from riskset.backend import listing, suggest
from riskset.models.parameters import check_parameter_types
from riskset.plugin.hooks import INTERFACES
from riskset.plugin.registry import registry
from riskset_validation import load_plugin_file
from riskset_validation.benchmark.config import (
    Config,
    as_list,
    check_keys,
    check_type,
    expand,
    parameter_value,
    refuse_repeats,
)
from riskset_validation.benchmark.held_out import BASELINES
from riskset_validation.benchmark.search import SearchDistribution, SearchSpace, draw_candidates, read_values
from riskset_validation.benchmark.tasks import Task

KEYS = ("name", "label", "params", "tune", "search", "datasets")
# The shared datasets have training folds with three events of a cause, and events at time 0.
DEFAULT_PARAMS: dict[str, dict[str, Any]] = {"lasso": {"folds": 3}, "time-varying-cox": {"transform": "log1p"}}


@dataclass(frozen=True)
class Learner:
    """A model as it enters the benchmark.

    Attributes:
        fixed: The parameters that the user chose, which the benchmark leaves alone.
        search: For each tuned parameter, the values to try or their distribution.
        packages: Those whose versions are the model's.
        datasets: The labels of the datasets that it is entered for; None for all.
    """

    label: str
    model: rs.Model
    fixed: frozenset[str] = frozenset()
    search: SearchSpace = field(default_factory=dict)
    packages: tuple[str, ...] = ("riskset",)
    datasets: tuple[str, ...] | None = None

    def is_listed(self, task: Task) -> bool:
        """Each task has one of the two baselines, and need not mention the other."""
        return self.label not in BASELINES or self.datasets is None or task.test_set.label in self.datasets

    def skip_reason(self, task: Task) -> str:
        """Why the model does not answer this task, or "" if it does."""
        if self.datasets is not None and task.test_set.label not in self.datasets:
            return "It is not entered for this dataset."
        if not isinstance(self.model, rs.HazardModel):
            estimand = next(estimand for kind, estimand in INTERFACES.items() if isinstance(self.model, kind))
            if task.y.competing:
                return f"It estimates the {estimand} of all causes, and the task is one cause's hazard."
            if task.y.is_recurrent:
                return f"It estimates the {estimand} of a first event, and these events recur."
        needs = rs.Supports.NOTHING if self.label == task.test_set.baseline else task.needs
        lacking = [str(support.name).lower() for support in needs & ~self.model.supports]
        return f"It does not support {' or '.join(lacking)}." if lacking else ""

    def create(self, task: Task, seed: int, chosen: Mapping[str, Any]) -> rs.Model:
        """An unfitted model for the task. With several causes, a hazard model is fitted to each."""
        seeds = [name for name in self.model.get_params() if name.rpartition("__")[2] == "random_state"]
        supplied: dict[str, Any] = dict.fromkeys(seeds, seed)
        if self.label != task.test_set.baseline:
            has_own_way = self.model.missing == "keep"
            supplied |= task.roles | ({"missing": "impute"} if task.has_gaps and not has_own_way else {})
        model = self.model.clone(**{k: v for k, v in supplied.items() if k not in self.fixed} | dict(chosen))
        several = isinstance(model, rs.HazardModel) and len(task.y.causes) > 1
        return rs.CauseSpecific(model, intervals=False) if several else model  # type: ignore[arg-type]

    def candidates(self, limit: int, seed: int) -> list[dict[str, Any]]:
        return draw_candidates(self.search, limit, seed)


def register_plugins(config: Config) -> dict[str, rs.ModelSpec]:
    """The models of the configuration's plugin files, by name."""
    for path in config.plugins:
        check_type("A plugin", path, str | Path, "the path of a Python file")
    return {spec.name: spec for path in config.plugins for spec in load_plugin_file(config.folder / path)}


def read_learners(config: Config, tasks: Sequence[Task], from_files: Mapping[str, rs.ModelSpec]) -> list[Learner]:
    """The baselines that the tasks need, then the configuration's models."""
    entries = [*_built_in(tasks), *from_files] if config.models is None else expand("models", config.models)
    named = [_read(entry, from_files, [task.test_set.label for task in tasks]) for entry in entries]
    refuse_repeats("models", [learner.label for learner in named])
    baselines = []
    for name in BASELINES:
        served = tuple(task.test_set.label for task in tasks if task.test_set.baseline == name)
        own = next((learner for learner in named if learner.label == name), None)
        if own and (own.fixed or own.search or own.datasets or type(own.model) is not type(rs.create(name))):
            raise rs.DataError(f"{name!r} is the label of the baseline. Give your own version another label.")
        if served and not own:
            baselines.append(Learner(name, rs.create(name), datasets=served))
    return baselines + named


def _built_in(tasks: Sequence[Task]) -> list[Any]:
    """With one cause, riskset's models of incidence would only repeat its hazard models."""
    competing = [task.test_set.label for task in tasks if len(task.y.causes) > 1]
    return [
        {"name": name, "params": DEFAULT_PARAMS.get(name, {})}
        | ({} if entry.item.estimand is rs.Estimand.HAZARD else {"datasets": competing})
        for name, entry in registry().entries("models").items()
        if entry.origin.package == "riskset" and not entry.item.peer and name not in BASELINES
        if competing or entry.item.estimand is rs.Estimand.HAZARD
    ]


def _read(entry: Any, from_files: Mapping[str, rs.ModelSpec], datasets: Sequence[str]) -> Learner:
    table = check_keys(entry, KEYS, "A model") if isinstance(entry, Mapping) else {"name": entry}
    source, packages = table.get("name"), ["riskset"]
    if isinstance(source, str) and source in from_files:
        source = from_files[source]
    elif isinstance(source, str):
        found = registry().find("models", source)
        source, packages = found.item, [*packages, found.origin.package]
    if isinstance(source, rs.ModelSpec):
        label, model, space, fixed = source.name, source.model(), source.search_space, set()
        packages += [source.peer] if source.peer else []
    elif isinstance(source, rs.Model):
        label, model, space, fixed = repr(source), source.clone(), {}, _changed_parameters(source)
    else:
        raise rs.DataError(f"A model needs a name: a registered one, an rs.ModelSpec or a model. Got {entry!r}.")

    label, params, tune = table.get("label", label), table.get("params", {}), table.get("tune", "search" in table)
    check_type("A model's label", label, str, "text")
    check_type(f"params of {label!r}", params, Mapping, "a table of parameters")
    check_type(f"tune of {label!r}", tune, bool, "true or false")
    model.set_params(**{name: parameter_value(value) for name, value in params.items()})
    search = table.get("search", {name: values for name, values in space.items() if tune and name not in params})
    check_type(f"search of {label!r}", search, Mapping, "a table with a list or a distribution for each parameter")
    if tune != bool(search):
        problem = "has no search space to tune. Give it one with search" if tune else "has a search, but tune = false"
        raise rs.DataError(f"The model {label!r} {problem}.")
    search = {name: read_values(values, f"search.{name} of {label!r}") for name, values in search.items()}
    for name, values in search.items():
        if name in params:
            raise rs.DataError(f"The model {label!r} has {name!r} in both params and search. Keep one.")
        _check_searched(model, label, name, values)
    entered = tuple(as_list("datasets", table["datasets"])) if "datasets" in table else None
    for name in entered or ():
        if name not in datasets:
            raise rs.DataError(
                f"The model {label!r} is entered for {name!r}, which is not in this benchmark."
                f"{suggest(name, datasets)} Its datasets are: {listing(datasets, 30)}."
            )
    return Learner(label, model, frozenset({*fixed, *params}), search, tuple(dict.fromkeys(packages)), entered)


def _check_searched(model: rs.Model, label: str, name: str, values: Sequence[Any] | SearchDistribution) -> None:
    """The model must have the parameter, and take the kind of number that a distribution gives."""
    trial = model.clone(**draw_candidates({name: values}, 1, 0)[0])
    if isinstance(values, SearchDistribution):
        try:
            check_parameter_types(trial)
        except rs.DataError as error:
            raise rs.DataError(f"The model {label!r} cannot take the draws of search.{name}: {error}") from None


def _changed_parameters(model: rs.Model) -> set[str]:
    """Those that differ from the class's defaults, in the model or in one inside it."""
    changed = set()
    for name, value in model.get_params(deep=False).items():
        if isinstance(value, rs.Model):
            changed |= {f"{name}__{inner}" for inner in _changed_parameters(value)}
        elif repr(value) != repr(getattr(type(model), name, None)):
            changed.add(name)
    return changed
