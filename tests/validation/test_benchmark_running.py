"""Storing, resuming, and workers that hang or die."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sksurv.metrics import concordance_index_censored

import riskset as rs
from riskset.backend import count_threads
from riskset.plugin.registry import registry
from riskset_validation import workers
from riskset_validation.benchmark import open_results, run_benchmark
from riskset_validation.benchmark.store import Store
from riskset_validation.datasets.scenarios import DATASETS
from support import close, riskset

STORED = Path(__file__).parent / "stored" / "benchmark-format-1"
posix_only = pytest.mark.skipif(os.name != "posix", reason="It sends SIGKILL.")

PLUGIN = """
import os, time
from pathlib import Path
import numpy as np
import riskset as rs

HERE = Path({folder!r})
SCALE = 1.0

class Noisy(rs.HazardModel):
    '''Draws from its seed and from the global generator. Logs each fit, and stalls at the fifth if asked to.'''
    random_state: int = 0

    def _fit(self, X, y):
        with (HERE / "log").open("a") as log:
            print(os.getpid(), os.getppid(), file=log)
        if len((HERE / "log").read_text().splitlines()) >= 5 and (HERE / "stall").exists():
            try:
                (HERE / "stalled").open("x").write(f"{{os.getpid()}} {{os.getppid()}}")
                time.sleep(100)
            except FileExistsError:
                pass
        self.coef_ = SCALE * np.random.default_rng(self.random_state).random(X.shape[1]) + np.random.rand()

    def _cumulative_hazard(self, X, times):
        return np.outer(np.exp(X @ self.coef_), times)

@rs.hookimpl
def riskset_models():
    return [rs.ModelSpec("noisy", Noisy)]
"""
CONFIG = """
plugins = ["noisy.py"]
models = ["noisy", "cox"]
datasets = [{file = "data.csv", time = "t", event = "e"}]
metrics = ["concordance", "integrated_brier"]
rank_by = "concordance"
repeats = 3
"""


def make_study(folder):
    sample = DATASETS[0].load()
    sample.X.assign(t=sample.y.time, e=sample.y.cause)[:90].to_csv(folder / "data.csv", index=False)
    (folder / "noisy.py").write_text(PLUGIN.format(folder=str(folder)))
    (folder / "study.toml").write_text(CONFIG)
    return folder


def command(folder, *options):
    """As a new process would run it, with no plugin file loaded yet."""
    registry.cache_clear()
    try:
        return riskset("benchmark", folder / "study.toml", "--out", folder / "out", *options)
    finally:
        registry.cache_clear()


def fits_made(folder):
    return len((folder / "log").read_text().splitlines())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def stalled(folder):
    """The stalled fit's process, and its parent."""
    path = folder / "stalled"
    return map(int, wait_for(lambda: path.exists() and path.read_text()).split())


def has_ended(pid):
    import psutil

    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """An undisturbed run on one worker."""
    folder = make_study(tmp_path_factory.mktemp("finished"))
    result = command(folder, "--workers", 1)
    assert result.exit_code == 0
    assert "concordance (higher is better) on data" in result.stdout
    return folder


@pytest.fixture
def again(finished, tmp_path):
    """A copy to run again. Its model still logs to the first folder."""
    return shutil.copytree(finished, tmp_path / "copy")


def same_scores(folder, finished):
    return (folder / "out/results.csv").read_bytes() == (finished / "out/results.csv").read_bytes()


@posix_only
def test_a_killed_run_resumes_with_nothing_lost_or_counted_twice(finished, tmp_path):
    (make_study(tmp_path) / "stall").touch()
    arguments = ["benchmark", tmp_path / "study.toml", "--out", tmp_path / "out", "--workers", "1"]
    with subprocess.Popen([sys.executable, "-m", "riskset", *arguments]) as process:
        try:
            worker, _ = stalled(tmp_path)
            wait_for(lambda: len(list((tmp_path / "out/fits").glob("*/noisy*/*.npz"))) == 4)
            assert "Another benchmark is running" in command(tmp_path).stderr
        finally:
            process.kill()
    wait_for(lambda: has_ended(worker))
    with pytest.warns(rs.DataWarning, match="yet to be made"):
        assert (open_results(tmp_path / "out").fits.model == "noisy").sum() == 4
    assert command(tmp_path, "--workers", 2).exit_code == 0
    assert fits_made(tmp_path) == 9 + 1
    assert same_scores(tmp_path, finished)


@posix_only
def test_a_dask_cluster_gives_the_same_scores_though_a_worker_is_killed(finished, tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    from distributed import LocalCluster

    def kill_the_stalled_worker():
        child, worker = stalled(tmp_path)
        assert worker in [nanny.pid for nanny in cluster.workers.values()]
        os.kill(worker, signal.SIGKILL)
        return child

    (make_study(tmp_path) / "stall").touch()
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, ThreadPoolExecutor(1) as thread:
        killing = thread.submit(kill_the_stalled_worker)
        assert command(tmp_path, "--scheduler", cluster.scheduler_address).exit_code == 0
        killing.result()
        pids = [int(line.split()[0]) for line in (tmp_path / "log").read_text().splitlines()]
        wait_for(lambda: all(map(has_ended, pids)))
        check_executor(None, cluster.scheduler_address, tmp_path)
    assert same_scores(tmp_path, finished)


def check_executor(count, scheduler, folder):
    """Data are packed once, and unpacked once in each process. Each has one thread, and a crash is a result."""

    def log(word):
        with (folder / "travels").open("a") as file:
            print(word, file=file)

    class Data:
        def __reduce__(self):
            log("packed")
            return log, ("unpacked",)

    def threads(data):
        from threadpoolctl import threadpool_info

        return os.getpid(), {count_threads(), *(pool["num_threads"] for pool in threadpool_info())}

    data = Data()
    with workers.executor(count, scheduler, 60) as submit:
        answers = [future.result() for future in [submit(threads, data) for _ in range(12)]]
        assert all(counts == {1} for _, counts in answers)
        assert (folder / "travels").read_text().split() == ["packed", *["unpacked"] * len(dict(answers))]
        assert "exit code 7" in submit(lambda data: os._exit(7), data).result().reason


def test_local_workers_get_data_once_and_one_thread_each(tmp_path):
    check_executor(2, None, tmp_path)


def test_a_fit_that_hangs_or_crashes_is_a_recorded_failure_until_it_is_retried(tmp_path):
    class Faulty(rs.HazardModel):
        fault: str = ""

        def _fit(self, X, y):
            if self.fault == "hang" and not (tmp_path / "mended").exists():
                time.sleep(100)
            if self.fault == "crash" and not (tmp_path / "mended").exists():
                os._exit(3)
            if self.fault == "accident" and not (tmp_path / "once").exists():
                (tmp_path / "once").touch()
                os._exit(3)

        def _cumulative_hazard(self, X, times):
            return np.outer(np.exp(X[:, 0]), times)

    models = [{"name": Faulty(fault=fault), "label": fault} for fault in ("hang", "crash", "accident")]
    data = [{"name": "one-cause", "external": "one-cause"}]
    settings = {"out": tmp_path, "models": models, "datasets": data, "metrics": "concordance", "report": False}
    results = run_benchmark(**settings, timeout=4)
    assert list(results.fits.error) == ["", "Timed out after 4 s.", "Crashed the interpreter (exit code 3).", ""]
    assert list(results.scores.status) == ["ok", "failed", "failed", "ok"]
    assert list(results.scores.value == 0.5) == [True, True, True, False]
    (tmp_path / "mended").touch()
    assert list(run_benchmark(**settings, timeout=4).scores.status) == ["ok", "failed", "failed", "ok"]
    assert list(run_benchmark(**settings, timeout=60).scores.status) == ["ok", "ok", "failed", "ok"]
    assert set(run_benchmark(**settings, retry_failed=True, workers=1).scores.status) == {"ok"}


def test_a_new_metric_needs_no_refit(finished, again):
    before = fits_made(finished)
    (again / "study.toml").write_text(CONFIG.replace('"integrated_brier"', '"auc"'))
    result = command(again)
    assert "27 fits, of which 27 are already in" in result.stderr
    assert set(pd.read_csv(again / "out/results.csv").metric) == {"concordance", "auc"}
    assert fits_made(finished) == before
    rows = rs.MetricSpec("rows", lambda y, predictions: len(predictions.risk))
    assert set(open_results(again / "out", rows).scores.value) == {30}


def test_only_a_damaged_fit_is_made_again(finished, again):
    path, before = next((again / "out/fits").glob("*/noisy*/2-2.npz")), fits_made(finished)
    path.write_bytes(path.read_bytes()[:500])
    assert "is damaged" in command(again).stderr
    assert fits_made(finished) == before + 1
    assert same_scores(again, finished)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("study.toml", "repeats = 3", "repeats = 3\nseed = 1", "seed was 0 and is now 1"),
        ("study.toml", '"cox"', '{name = "cox", params = {ties = "breslow"}}', "ties was 'efron' and is now 'breslow'"),
        ("study.toml", '"cox"', '{name = "cox", search = {ties = ["breslow"]}}', "model 'cox', search was None"),
        ("study.toml", 'event = "e"', 'event = "e", horizon = 0.5', "dataset 'data', horizon was"),
        ("study.toml", '"cox"', '{name = "cox", search = {max_iter = {integer = [9, 99]}}}', "integer from 9 to 99"),
        ("data.csv", ",0\n", ",1\n", "the outcome changed"),
        ("data.csv", "\n-0.", "\n0.", "the predictors changed"),
        ("noisy.py", "SCALE = 1.0", "SCALE = 2.0", "model 'noisy', the code changed"),
        ("noisy.py", "np.exp(", "np.expm1(", "model 'noisy', the code changed"),
        ("out/benchmark.json", f'"riskset": "{version("riskset")}"', '"riskset": "0"', "versions was"),
        ("out/benchmark.json", '"format": 2', '"format": 3', "results of format 3"),
        ("out/benchmark.json", "{", "", "is damaged"),
    ],
)
def test_a_change_is_named_and_never_mixed_with_old_results(again, file, old, new, message):
    (again / file).write_text((again / file).read_text().replace(old, new, 1))
    before, result = contents(again / "out"), command(again)
    assert result.exit_code == 2
    assert message in result.stderr
    assert contents(again / "out") == before


def test_a_model_that_is_dropped_and_brought_back_is_still_held_to_its_old_self(again, clean_registry):
    run_benchmark(again / "study.toml", out=again / "out", plugins=[], models=["kaplan-meier"], report=False)
    assert set(pd.read_csv(again / "out/results.csv").model) == {"kaplan-meier"}
    with pytest.raises(rs.DataError, match="model 'cox', parameter robust"):
        run_benchmark(
            again / "study.toml", out=again / "out", plugins=[], models={"name": "cox", "params": {"robust": True}}
        )


def test_files_that_are_not_the_benchmarks_are_not_overwritten(tmp_path):
    (make_study(tmp_path) / "out").mkdir()
    (tmp_path / "out/results.csv").write_text("mine")
    assert "holds results.csv but no benchmark.json" in command(tmp_path).stderr
    assert contents(tmp_path / "out") == {tmp_path / "out/results.csv": b"mine"}


def test_a_stored_fit_cannot_run_code(again):
    np.savez(next((again / "out/fits").glob("*/cox*/1-1.npz")), json=np.array([print], dtype=object))
    with pytest.warns(rs.DataWarning, match="allow_pickle"):
        assert Store(again / "out").fit("data", "cox", (1, 1)) is None


def test_a_folder_of_format_1_still_opens():
    assert json.loads((STORED / "benchmark.json").read_text())["format"] == 1
    results = open_results(STORED)
    written = pd.read_csv(STORED / "results.csv")
    pd.testing.assert_frame_equal(results.scores, written, check_dtype=False, rtol=1e-9)
    assert set(written.status) >= {"ok", "failed", "not-applicable"}
    pd.testing.assert_frame_equal(results.comparisons, pd.read_csv(STORED / "comparisons.csv"), rtol=1e-9)
    assert results.reference == "cox"
    assert [set(ranking.models) for ranking in results.rankings()] == [{"cox", "broken"}, {"cox", "fine-gray"}]
    rows, fit = results.predictions("leukemia", "cox")
    y = results.test_sets["leukemia"].y[rows]
    close(
        results.values("concordance", "leukemia")["cox"][0], concordance_index_censored(y.event, y.time, fit.risk[0])[0]
    )


def test_a_worker_with_another_version_stops_the_run_and_records_no_failure(tmp_path, monkeypatch):
    from riskset_validation.benchmark import run

    real = run.model_versions
    monkeypatch.setattr(run, "model_versions", lambda names: {"riskset": "0"} if len(names) > 1 else real(names))
    with pytest.raises(rs.PluginError, match="a worker has the versions"):
        run_benchmark(out=tmp_path, models="sksurv-cox", datasets="leukemia", repeats=1, workers=1)
    assert not list(tmp_path.glob("fits/*/sksurv*"))


def test_a_scheduler_that_does_not_answer_is_bad_input(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        result = command(make_study(tmp_path), "--scheduler", f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert result.exit_code == 2
    assert "No Dask scheduler answers" in result.stderr


def test_the_half_written_files_of_a_killed_run_are_removed_by_the_next(again):
    out = again / "out"
    left = [folder / f".{'0f' * 16}.part" for folder in (out, out / "exams", next(out.glob("fits/*/*")))]
    for path in (*left, out / ".notes.part"):
        path.write_text("half")
    assert command(again).exit_code == 0
    assert list(out.rglob("*.part")) == [out / ".notes.part"]


def test_an_edit_to_a_module_that_the_model_imports_is_noticed(tmp_path, clean_registry):
    plugin = make_study(tmp_path) / "noisy.py"
    plugin.write_text(plugin.read_text().replace("SCALE = 1.0", "from noisy_settings import SCALE"))
    (tmp_path / "noisy_settings.py").write_text("SCALE = 1.0")
    (tmp_path / "study.toml").write_text(CONFIG.replace("repeats = 3", "repeats = 1\nfolds = 2"))
    assert command(tmp_path, "--workers", 1).exit_code == 0
    (tmp_path / "unrelated.py").write_text("print('not imported')")
    assert command(tmp_path, "--workers", 1).exit_code == 0
    (tmp_path / "noisy_settings.py").write_text("SCALE = 2.0")
    assert "model 'noisy', the code changed" in command(tmp_path).stderr
