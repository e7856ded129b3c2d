"""Running a benchmark: planning it, making the fits that its folder lacks, and writing what they show."""

import os
import platform
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from typing import Any

import riskset as rs
from riskset.analysis.scoring import allows_probabilities, find_metric
from riskset.backend import check_choice, count_threads, progress
from riskset_validation.benchmark.config import Config, Source, check_reference, read_config
from riskset_validation.benchmark.fitting import Fit, fit_split, import_libraries, model_versions
from riskset_validation.benchmark.identity import dataset_identity, model_identity
from riskset_validation.benchmark.learners import Learner, read_learners, register_plugins
from riskset_validation.benchmark.paper import check_paper_folder, write_paper
from riskset_validation.benchmark.report import write_report
from riskset_validation.benchmark.results import Key, Results
from riskset_validation.benchmark.scores import find_metrics, refuse_exact_likelihood, with_floor
from riskset_validation.benchmark.store import Store
from riskset_validation.benchmark.tasks import Task, read_tasks
from riskset_validation.extras import require, versions
from riskset_validation.measures import log_likelihood
from riskset_validation.workers import WorkerFailure, describe_failure, executor

TABLE_SECONDS = 5.0


def run_benchmark(
    config: Source = None,
    *,
    out: str | os.PathLike[str],
    workers: int | None = None,
    scheduler: Any = None,
    retry_failed: bool = False,
    report: bool = True,
    paper: str | os.PathLike[str] | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Results:
    """Compare models on datasets. Called again with the same folder, it makes only the fits that are missing.

    Args:
        config: A TOML file, or a mapping with the same keys. By default the built-in models on the shared datasets.
        out: The folder for predictions, tables and the report.
        workers: How many local processes fit at once; by default one for each core.
        scheduler: The address of a Dask scheduler, or a cluster object, to use in place of local processes.
        retry_failed: Make the fits that failed again.
        report: Write report.html.
        paper: A folder for tables as CSV and LaTeX, and figures as PDF and SVG.
        quiet: Show neither progress nor messages.
        settings: Keys of the configuration, which take the place of those in `config`. Here a model may also be an
            `rs.ModelSpec` or an unfitted model, a dataset `{"X": X, "y": y}`, and a metric an `rs.MetricSpec`.
    """
    require()
    if scheduler is not None and workers is not None:
        raise rs.DataError("A Dask cluster has its own workers. Give either workers or scheduler.")
    count_threads(workers)  # A bad number is refused before anything is written.
    if paper is not None:
        check_paper_folder(paper)
    chosen = read_config(config, settings)
    from_files, tasks = register_plugins(chosen), read_tasks(chosen)
    learners = read_learners(chosen, tasks, from_files)
    chosen, test_sets = _with_tuning_metric(chosen, tasks, learners), [task.test_set for task in tasks]
    metrics = find_metrics(chosen.metrics, test_sets, chosen.floor)
    manifest = _describe(chosen, tasks, learners, [metric.name for metric in metrics])

    store = Store(out)
    with store.claimed():
        store.record_run(*manifest)
        for stale in ("comparisons.csv", "report.html"):
            (store.folder / stale).unlink(missing_ok=True)
        for test_set in test_sets:
            store.save_test_set(test_set)
        results = Results(store, test_sets, metrics)
        keys = results.keys
        missing = [key for key in keys if _is_wanted(store.fit(*key), chosen.timeout, retry_failed)]
        if not quiet:
            print(f"{len(keys):,} fits, of which {len(keys) - len(missing):,} are already in {out}.", file=sys.stderr)
        try:
            with progress("Benchmarking", len(keys), not quiet) as advance:
                _complete(results, missing, tasks, learners, chosen, (workers, scheduler), advance)
        except BaseException:
            results.write_tables(complete=False)
            raise
        results.write_tables(complete=True)
        if report:
            write_report(results, store.folder / "report.html")
        if paper is not None:
            write_paper(results, paper)
    return results


def _is_wanted(stored: Fit | None, timeout: float, retry_failed: bool) -> bool:
    """Whether a fit has to be made. One that might have ended otherwise under this time limit is made again."""
    if stored is None:
        return True
    if stored.timeout is not None and stored.timeout < timeout:
        return True
    return retry_failed if stored.error else (stored.fit_time or 0) + (stored.predict_time or 0) > timeout


def _with_tuning_metric(config: Config, tasks: Sequence[Task], learners: Sequence[Learner]) -> Config:
    metric = config.tuning.metric
    metric = metric if isinstance(metric, rs.MetricSpec) else with_floor(find_metric(str(metric)), config.floor)
    refuse_exact_likelihood(metric)
    for task in tasks:
        tuned = any(learner.search and not learner.skip_reason(task) for learner in learners)
        trains_on_lives = allows_probabilities(task.y) and task.entry is None
        if tuned and metric.needs_curves and not (trains_on_lives and task.test_set.horizon):
            raise rs.DataError(
                f"Models cannot be tuned by {metric.name} on {task.test_set.label!r}, whose outcome allows no "
                'probabilities to be scored. Tune by "concordance".'
            )
        if tuned and metric.name == log_likelihood.NAME and len(task.causes) < len(task.y.causes):
            raise rs.DataError(
                f"Models cannot be tuned by {metric.name} on {task.test_set.label!r}: the likelihood is of all causes, "
                "and that dataset scores one. Leave out its cause, or tune by another metric."
            )
    return replace(config, tuning=replace(config.tuning, metric=metric))


def _describe(
    config: Config, tasks: Sequence[Task], learners: Sequence[Learner], metrics: Sequence[str]
) -> tuple[dict[str, Any], dict[str, Any], dict[str, str]]:
    """This run's settings, what its names stand for, and its versions."""
    usual = [name for name in ("concordance", "integrated_brier", "truth_error") if name in metrics]
    rank_by = list(config.rank_by or usual or metrics[:1])
    for name in rank_by:
        check_choice("rank_by", name, metrics)
    check_reference(config.reference, [learner.label for learner in learners])
    if "floor" in config.given and log_likelihood.NAME not in (*metrics, config.tuning.metric.name):
        raise rs.DataError(f"floor would have no effect, since {log_likelihood.NAME} is not among the metrics.")
    resampling = {name: int(getattr(config, name)) for name in ("folds", "repeats", "seed")}
    limits = {"timeout": float(config.timeout), "level": float(config.level)}
    skip_reasons = {
        task.test_set.label: {each.label: each.skip_reason(task) for each in learners if each.is_listed(task)}
        for task in tasks
    }
    identities: dict[str, Any] = {"the resampling": resampling}
    identities |= {f"the dataset {task.test_set.label!r}": dataset_identity(task) for task in tasks}
    identities |= {f"the model {each.label!r}": model_identity(each, config) for each in learners}
    used = versions(*(package for each in learners for package in each.packages))
    settings: dict[str, Any] = resampling | limits | {"metrics": metrics, "rank_by": rank_by}
    settings |= {"reference": config.reference, "digits": int(config.digits), "floor": float(config.floor)}
    current = {"settings": settings, "objections": skip_reasons, "file": config.text}
    return current, identities, {"python": platform.python_version()} | used


def _complete(
    results: Results,
    missing: Sequence[Key],
    tasks: Sequence[Task],
    learners: Sequence[Learner],
    config: Config,
    where: tuple[int | None, Any],
    advance: Callable[[], Any],
) -> None:
    """Make the missing fits, and score every fit. Storing comes before scoring, so that a kill loses least."""
    by_dataset, by_model = {task.test_set.label: task for task in tasks}, {each.label: each for each in learners}

    def arguments(key: Key) -> tuple[Any, ...]:
        model = by_model[key[1]]
        return by_dataset[key[0]], model, key[2], config.tuning, config.seed, model_versions(model.packages)

    baselines = {key for key in missing if key[1] == results.test_sets[key[0]].baseline}
    # Large datasets go first, so that no worker is left alone with a long fit at the end.
    remote = sorted((key for key in missing if key not in baselines), key=lambda key: -by_dataset[key[0]].X.size)
    finished: SimpleQueue[tuple[Key, Future[Any]]] = SimpleQueue()
    prepare = partial(import_libraries, [package for each in learners for package in each.packages])
    with executor(where[0], where[1] if remote else None, config.timeout, prepare) as submit:
        for key in remote:
            submit(fit_split, *arguments(key)).add_done_callback(partial(_announce, finished, key))
        # Failures are scored by the baseline, so it is fitted here, where no time limit can fail it.
        for key in sorted(baselines):
            if (fit := fit_split(*arguments(key))).error:
                raise rs.DataError(f"The baseline cannot be fitted to {key[0]!r}. {fit.error}")
            results.store.save_fit(*key, fit)
        running, due = set(remote), time.monotonic()
        unscored = deque(key for key in results.keys if key not in running)
        while running or unscored:
            if running and not (unscored and finished.empty()):
                key, future = finished.get()
                results.store.save_fit(*key, _outcome(future, results, config))
                running.remove(key)
                unscored.append(key)
                continue
            results.add(unscored.popleft())
            advance()
            if (start := time.monotonic()) > due:
                results.write_tables(complete=False)
                due = time.monotonic() + max(TABLE_SECONDS, 50 * (time.monotonic() - start))


def _announce(finished: SimpleQueue[tuple[Key, Future[Any]]], key: Key, future: Future[Any]) -> None:
    finished.put((key, future))


def _outcome(future: Future[Any], results: Results, config: Config) -> Fit:
    """A fault of the workers is not the model's, so it stops the run and is not stored."""
    error = ConnectionError("The cluster gave up the task.") if future.cancelled() else future.exception()
    if error:
        raise rs.PluginError(
            f"A worker could not run a fit. {describe_failure(error, config.timeout)} The finished fits are in "
            f"{results.store.folder}, and the same command resumes."
        ) from error
    if isinstance(result := future.result(), WorkerFailure):
        return Fit(error=result.reason, timeout=config.timeout if result.timed_out else None)
    return result
