"""Planning the checks of each model, and running them in worker processes."""

import contextlib
import os
import re
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, as_completed
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import riskset as rs
from riskset.output.terminal import progress
from riskset.registry import Origin, registry
from riskset_validation.checks.check import Check, Trial
from riskset_validation.datasets.dataset import Dataset
from riskset_validation.datasets.variants import load_variant
from riskset_validation.extras import require, versions
from riskset_validation.reference.frozen import r_versions
from riskset_validation.results import Finding, Report, Result, Verdict
from riskset_validation.workers import describe_failure, worker_pool

TIMEOUT = 120.0
LOST_WORKERS = 3
WARM_IMPORTS = ("lifelines", "sksurv.datasets", "sksurv.linear_model", "statsmodels.duration.hazard_regression")


@dataclass(frozen=True)
class Task:
    check: Check
    trial: Trial

    def run(self) -> list[Result]:
        """The check's results. An error inside it is a failure."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                found = self.check.run(self.trial)
                findings = [found] if isinstance(found, Finding) else list(found)
            except (Exception, SystemExit) as error:
                findings = [Finding(Verdict.FAILED, _describe_error(error))]
        return [self.result(finding) for finding in findings]

    def result(self, finding: Finding) -> Result:
        name = f"{self.check.name}/{finding.quantity}" if finding.quantity else self.check.name
        where = (self.trial.spec.name, self.check.kind, name, self.trial.dataset, finding.peer)
        return Result(*where, finding.verdict, finding.difference, finding.tolerance, finding.detail)


def validate(
    models: Iterable[str | rs.ModelSpec] | str | rs.ModelSpec = (),
    *,
    settings: Mapping[str, Any] | None = None,
    full: bool = False,
    seed: int = 0,
    timeout: float = TIMEOUT,
    workers: int | None = None,
) -> Report:
    """Run every check that applies to each model.

    Args:
        models: Names or specs. By default every registered model but the peers' own.
        settings: Parameters to set on the models that have them.
        full: Add the peers' own models, the large datasets and more seeds.
        timeout: The seconds after which a check counts as failed.
        workers: How many processes to use; by default one for each core.
    """
    require()
    specs = find_specs(models, full)
    tasks = plan(specs, settings or {}, full, seed)
    results = _run_in_workers(tasks, timeout, workers)
    origins = {entry.origin for name, entry in registry().entries("models").items() if entry.item in specs}
    return Report(results, versions(*(origin.package for origin in origins)) | r_versions())


def run_check(
    model: str | rs.ModelSpec, check: str, dataset: str, *, settings: Mapping[str, Any] | None = None, seed: int = 0
) -> list[Result]:
    """Run one check on one dataset in this process, where a debugger can follow it."""
    (spec,) = find_specs(model)
    found = registry().find("checks", check.partition("/")[0]).item
    return Task(found, _trial(spec, dataset, settings or {}, seed, full=False)).run()


def load_plugin_file(path: str | os.PathLike[str]) -> list[rs.ModelSpec]:
    """Run a Python file as a plugin, and return its models: those that it registers, or else those that it defines."""
    import cloudpickle

    path, known = Path(path), registry()
    source, before, failures = path.read_bytes(), dict(rs.registered_models()), len(known.failures)
    name = f"riskset_file_{re.sub(r'[^0-9A-Za-z]', '_', path.stem)}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    cloudpickle.register_pickle_by_value(module)  # Workers cannot import it.
    sys.path.append(str(path.resolve().parent))
    try:
        with contextlib.redirect_stdout(sys.stderr):
            exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_globals is vars(module)]
        raise rs.PluginError(
            f"{path}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"
        ) from None
    if any(
        (key.startswith("riskset_") and callable(value)) or hasattr(value, "riskset_impl")
        for key, value in vars(module).items()
    ):
        known.add(module, Origin(str(path), path.name))
    for kind in known.kinds:
        known.entries(kind)
    for failure in known.failures[failures:]:
        if failure.origin.plugin == str(path):
            raise rs.PluginError(f"{path}: {failure.error}")
    specs = [spec for name, spec in rs.registered_models().items() if before.get(name) is not spec]
    classes = [
        kind
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, rs.Model) and kind.__module__ == name
    ]
    return specs or [rs.register(rs.ModelSpec(kind.__name__, kind)) for kind in classes]


def find_specs(models: Iterable[str | rs.ModelSpec] | str | rs.ModelSpec, full: bool = False) -> list[rs.ModelSpec]:
    named = [models] if isinstance(models, str | rs.ModelSpec) else list(models)
    if not named:
        return [spec for spec in rs.registered_models().values() if full or not spec.peer]
    return [registry().find("models", model).item if isinstance(model, str) else model for model in named]


def plan(specs: Sequence[rs.ModelSpec], settings: Mapping[str, Any], full: bool, seed: int) -> list[Task]:
    datasets = [entry.item for entry in registry().entries("datasets").values()]
    own = [{name: value for name, value in settings.items() if name in spec.model.parameter_names()} for spec in specs]
    for name in set(settings).difference(*own):
        specs[0].model().set_params(**{name: settings[name]})
    return [
        Task(check, _trial(spec, name, parameters, seed + extra, full))
        for spec, parameters in zip(specs, own, strict=True)
        for check in (entry.item for entry in registry().entries("checks").values())
        for name in check.datasets(spec, datasets, full)
        for extra in range(3 if full and check.kind == "truth" else 1)
    ]


def _trial(spec: rs.ModelSpec, name: str, settings: Mapping[str, Any], seed: int, full: bool) -> Trial:
    entry = registry().entries("datasets").get(name.partition("+")[0])
    dataset: Dataset | None = entry.item if entry else None
    return Trial(spec, name, partial(load_variant, dataset, name), settings, seed, full)


def _run_in_workers(tasks: Sequence[Task], timeout: float, workers: int | None) -> list[Result]:
    results: dict[Future[Any], list[Result]] = {}
    lost: Counter[str] = Counter()
    with worker_pool(workers, timeout, _warm_up) as submit, progress("Validating", len(tasks)) as advance:
        futures = {submit(task.run): task for task in tasks}
        for future in as_completed(futures):
            task, model = futures[future], futures[future].trial.spec.name
            if future.cancelled():
                results[future] = [task.result(Finding.skipped(f"The model hung or crashed in {LOST_WORKERS} checks."))]
            elif error := future.exception():
                results[future] = [task.result(Finding(Verdict.FAILED, describe_failure(error, timeout)))]
                lost[model] += 1
                if lost[model] == LOST_WORKERS:
                    for other in (f for f, t in futures.items() if t.trial.spec.name == model and not f.running()):
                        other.cancel()
            else:
                results[future] = future.result()
            advance()
    return [result for future in futures for result in results[future]]


def _warm_up() -> None:
    for module in WARM_IMPORTS:
        import_module(module)


def _describe_error(error: BaseException) -> str:
    """The error, and the last line outside riskset and the libraries that it passed through."""
    frames = [
        frame
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_name.startswith("_") and isinstance(frame.f_locals.get("self"), rs.Model)
    ]
    own = [frame for frame in frames if not frame.f_globals["__name__"].startswith("riskset.")]
    where = f" in {own[-1].f_code.co_qualname}, line {own[-1].f_lineno}" if own else ""
    hint = " The model must not change its inputs in place; work on a copy." if "read-only" in str(error) else ""
    return f"Raised {type(error).__name__}{where}: {error}{hint}"
