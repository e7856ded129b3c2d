"""The design of the comparison. One run serves most tests, since starting workers takes longer than the fits."""

import csv
import html
import re
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from lifelines import WeibullAFTFitter
from scipy import stats
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored, integrated_brier_score

import riskset as rs
from riskset.plugin.registry import registry
from riskset_validation import Sample, load
from riskset_validation.benchmark import print_leaderboard, run_benchmark, write_report
from riskset_validation.benchmark.config import read_config
from riskset_validation.benchmark.learners import read_learners
from riskset_validation.benchmark.tasks import read_tasks
from riskset_validation.peers.data import PeerData
from support import close, riskset

HOSTILE = '=1+1 <script>alert("x")</script> [bold] $a_$ ../'


def planned(**settings):
    config = read_config(None, settings)
    tasks = read_tasks(config)
    return tasks, read_learners(config, tasks, {})


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    class Unweighted(rs.HazardModel):
        """Exponential, with a risk score that is one column times `sign`."""

        sign: float = 1.0

        def _fit(self, X, y):
            self.rate_ = y.event.sum() / y.time.sum()
            if self.sign == 0:
                raise ArithmeticError(HOSTILE)

        def _cumulative_hazard(self, X, times):
            return np.tile(self.rate_ * times, (len(X), 1))

        def _risk(self, X):
            return self.sign * X[:, 0]

    folder, spec = tmp_path_factory.mktemp("design"), rs.ModelSpec("own", Unweighted, search_space={"sign": [-1, 0, 1]})
    gbsg2 = load("gbsg2")
    table = gbsg2.X.assign(days=gbsg2.y.time, status=np.where(gbsg2.y.event, "relapse", "well"))
    table[:400].to_csv(folder / "first.csv", index=False)
    table[400:].iloc[:, ::-1].to_csv(folder / "second.csv", index=False)
    columns = {"time": "days", "event": "status", "censored": "well"}
    return run_benchmark(
        out=folder / "results",
        models=[
            "cox",
            {"name": "fine-gray", "datasets": ["bmt", "recur", "relapse"]},
            {"name": spec, "tune": True, "datasets": ["scenario-proportional", "scenario-delayed-entry"]},
            {"name": Unweighted(sign=0), "label": HOSTILE, "datasets": ["veteran"]},
        ],
        datasets=[
            *["veteran", "bmt", "recur", "scenario-proportional", "scenario-delayed-entry"],
            {"name": "bmt", "label": "relapse", "estimand": "cause-specific hazard", "cause": 2},
            {"file": folder / "first.csv", **columns, "external": {"file": folder / "second.csv"}},
        ],
        report=False,
    )


def lines(results, **where):
    scores = results.scores
    return scores[np.all([scores[name] == value for name, value in where.items()], axis=0)]


def test_cox_on_veteran_has_the_concordance_of_burk_and_others(results):
    close(results.summary().concordance["veteran", "cox"], 0.72, 0.015)


def test_a_fold_is_scored_as_scikit_survival_scores_it(results):
    data, test_set = PeerData.of(load("veteran")), results.test_sets["veteran"]
    train, test = rs.folds(load("veteran").y, 3, test_set.seeds[1])[2]
    peer = CoxPHSurvivalAnalysis(ties="efron").fit(data.X[train], data.structured[train])
    expected = concordance_index_censored(data.event[test], data.time[test], peer.predict(data.X[test]))[0]
    close(lines(results, dataset="veteran", model="cox", repeat=2, fold=3, metric="concordance").value, expected, 1e-12)
    assert list(results.predictions("veteran", "cox", 2, 3)[0]) == list(test)


def test_the_integrated_brier_score_and_its_gain_are_scikit_survivals(results):
    data, times = PeerData.of(load("scenario-proportional")), results.test_sets["scenario-proportional"].times
    expected = {}
    for model in ("cox", "kaplan-meier"):
        rows, fit = results.predictions("scenario-proportional", model)
        y = data.structured[rows]
        # It refuses times before the first row's. A row censored at 0 lifts that, and only rescales the score.
        padded, survival = np.append(y, np.zeros(1, y.dtype)), np.vstack([1 - fit.curves[0], np.ones(len(times))])
        expected[model] = integrated_brier_score(padded, padded, survival, times)
    found = lines(results, dataset="scenario-proportional", model="cox", repeat=1, fold=1).set_index("metric").value
    close(found["integrated_brier"], expected["cox"], 1e-10)
    close(found["brier_gain"], 1 - expected["cox"] / expected["kaplan-meier"], 1e-10)


def test_external_validation_trains_on_one_file_and_tests_on_all_of_the_other(results):
    data = PeerData.of(load("gbsg2"))
    risk = CoxPHSurvivalAnalysis(ties="efron").fit(data.X[:400], data.structured[:400]).predict(data.X[400:])
    expected = concordance_index_censored(data.event[400:], data.time[400:], risk)[0]
    close(lines(results, dataset="first on second", model="cox", metric="concordance").value, expected, 1e-12)
    draws = np.random.default_rng(0).integers(286, size=(100, 286))
    spread = np.std(
        [concordance_index_censored(data.event[400 + at], data.time[400 + at], risk[at])[0] for at in draws]
    )
    found = results.comparison("first on second", "concordance", "cox", "kaplan-meier")
    assert found.verdict == "better"
    assert 0.6 < (found.upper - found.difference) / (stats.t.ppf(0.975, 19) * spread) < 1.5


def test_splits_keep_subjects_together_balance_causes_and_outlast_the_horizon(results):
    recur, bmt = results.test_sets["recur"], results.test_sets["bmt"]
    for fold in recur.arrays["fold"]:
        assert pd.Series(fold).groupby(load("recur").y.subject).nunique().max() == 1
    for fold in bmt.arrays["fold"]:
        assert np.ptp(pd.crosstab(load("bmt").y.cause, fold).to_numpy(), axis=1).max() <= 1
    assert len(np.unique(bmt.arrays["fold"], axis=0)) == 3
    assert all(load("bmt").y.time[bmt.test_rows(split)].max() > bmt.horizon for split in bmt.splits)


def test_hazard_models_enter_competing_risks_through_cause_specific(results):
    bmt, test_set = load("bmt"), results.test_sets["bmt"]
    rows, fit = results.predictions("bmt", "cox")
    train = bmt.rows(np.delete(np.arange(len(bmt)), rows))
    both = rs.CauseSpecific(rs.create("cox"))
    with pytest.warns(rs.FitWarning) if fit.warnings else np.errstate():
        both.fit(train.X, train.y)
    close(fit.curves[1], both.predict_incidence(bmt.X.iloc[rows], test_set.times, cause=2, extend=True).values, 1e-12)
    value = lines(results, dataset="bmt", model="cox", repeat=1, fold=1).set_index("metric").value
    close(value["concordance"], (value["concordance:1"] + value["concordance:2"]) / 2, 1e-15)
    assert set(lines(results, dataset="bmt").model) >= {"aalen-johansen", "fine-gray"}


@pytest.mark.parametrize(
    ("dataset", "model", "why"),
    [
        ("recur", "fine-gray", "these events recur"),
        ("relapse", "fine-gray", "one cause's hazard"),
        ("scenario-delayed-entry", "own", "does not support entry"),
    ],
)
def test_a_model_that_cannot_answer_is_listed_as_such(results, dataset, model, why, capsys):
    found = lines(results, dataset=dataset, model=model)
    assert set(found.status) == {"not-applicable"}
    assert found.value.isna().all()
    print_leaderboard(results)
    assert re.search(f"{model} does not answer {dataset}.*{why}", capsys.readouterr().out)


def test_the_estimand_decides_which_metrics_apply(results):
    def scored(dataset):
        return set(lines(results, dataset=dataset, model="cox", status="ok").metric) - {"fit_time", "predict_time"}

    assert scored("recur") == scored("relapse") == {"concordance"}
    assert {m for m in scored("scenario-proportional") if m not in scored("bmt")} == {"d_calibration", "truth_error"}


def test_a_failed_fit_is_scored_as_the_baseline(results):
    failed, baseline = (lines(results, dataset="veteran", model=m, metric="uno") for m in (HOSTILE, "kaplan-meier"))
    assert list(failed.status) == ["failed"] * 9
    assert list(failed.value) == list(baseline.value)
    failed, baseline = (results.means("integrated_brier", "veteran")[m] for m in (HOSTILE, "kaplan-meier"))
    assert failed == baseline


def test_tuning_finds_the_true_direction_and_passes_over_a_candidate_that_fails(results):
    fits = results.fits.query("model == 'own'")
    assert list(fits.chosen) == ["sign=1"] * 9
    assert fits.warnings.str.contains("The candidate {'sign': 0} failed", regex=False).all()


def test_scenarios_are_scored_against_the_truth(results):
    error = results.summary().truth_error
    assert error["scenario-proportional", "cox"] < 0.05 < 0.15 < error["scenario-proportional", "kaplan-meier"]
    # Training rows are truncated, so this holds only if their entry times reach the model.
    assert error["scenario-delayed-entry", "cox"] < 0.05
    (task,), _ = planned(datasets=["scenario-delayed-entry"])
    train, y, _ = task.rows((1, 1))
    assert len(train) < 700
    assert 0.4 < (y.entry > 0).mean() < 0.7


def test_text_from_users_stays_text(results, tmp_path):
    with (results.store.folder / "results.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["dataset", "model", "repeat", "fold", "metric", "value", "status"]
    assert f"'{HOSTILE}" in {row[1] for row in rows}
    assert len({tuple(row[:5]) for row in rows}) == len(rows)
    write_report(results, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert f"{html.escape(HOSTILE)}: 9 of 9 fits failed" in page
    assert set(re.findall(r'src="([^,]*),', page)) == {"data:image/png;base64"}
    assert all(str(fact) in page for fact in (*results.test_sets["veteran"].seeds, np.__version__, "Ranks need two"))


def test_nothing_is_learned_or_tuned_on_test_rows(tmp_path):
    class Spy(rs.HazardModel):
        """Fails if it is asked about a row that it was fitted on, and tells what its fits saw."""

        knob: int = 0

        def _fit(self, X, y):
            self.rows_ = X[:, 0]
            with (tmp_path / "seen").open("a") as file:
                print([X[:, 0].tolist(), X[:, 1].tolist()], file=file)

        def _cumulative_hazard(self, X, times):
            assert not np.isin(X[:, 0], self.rows_).any()
            return np.tile(times, (len(X), 1))

    gappy = np.where(np.arange(60) % 4, np.arange(60.0) ** 2, np.nan)
    data = {"X": pd.DataFrame({"row": np.arange(60.0), "gappy": gappy}), "y": load("veteran").y[:60]}
    models = [{"name": Spy(), "search": {"knob": [0, 1]}}]
    found = run_benchmark(out=tmp_path, models=models, datasets=[data], repeats=1, workers=1, report=False)
    assert set(found.fits.status) == {"ok"}
    seen = [np.array(eval(line)) for line in (tmp_path / "seen").read_text().splitlines()]
    assert len(seen) == 3 * (2 * 3 + 1)
    for number, (rows, filled) in enumerate(seen):
        assert not np.isin(rows, found.test_sets["data"].test_rows((1, number // 7 + 1))).any()
        close(filled[rows % 4 == 0] - np.nanmean(gappy[rows.astype(int)]), 0, 1e-9)


def test_with_shuffled_outcomes_models_win_no_more_often_than_the_level_allows(tmp_path):
    copies = [{"name": "veteran", "label": f"copy {j}", "shuffle": True} for j in range(60)]
    found = run_benchmark(out=tmp_path, models=["cox"], datasets=copies, metrics="concordance", report=False)
    verdicts = found.comparisons.verdict
    assert len(verdicts) == 60
    assert found.comparisons.difference.nunique() > 50
    assert (verdicts == "better").sum() <= 0.05 * 60


def test_the_default_is_every_built_in_model_on_the_shared_real_datasets():
    tasks, learners = planned(repeats=1)
    assert len(tasks) >= 12
    assert not [task for task in tasks if task.test_set.simulated or "survset" in task.test_set.label]
    native = {name for name, entry in registry().entries("models").items() if entry.origin.package == "riskset"}
    assert {each.label for each in learners} == {name for name in native if not rs.registered_models()[name].peer}


def test_a_large_search_space_is_sampled_without_repeats():
    search = {"min_samples_leaf": list(range(1, 30)), "max_depth": [2, "null"]}
    _, (_, forest) = planned(datasets=["veteran"], models=[{"name": "forest", "search": search}])
    drawn = forest.candidates(20, 0)
    assert len({tuple(each.values()) for each in drawn}) == 20
    assert {each["max_depth"] for each in drawn} == {2, None}


def test_an_external_level_that_training_lacks_is_no_error():
    veteran = load("veteran")
    large = (veteran.X.Celltype == "large").to_numpy()
    first = Sample(veteran.X[~large].astype({"Celltype": str}), veteran.y[~large])
    (task,), _ = planned(datasets=[{"name": first, "external": veteran.rows(large)}], models=["cox"])
    train, _, test = task.rows((1, 1))
    assert set(task.X.Celltype[test]) == {"large"}
    assert len(train) == len(first)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repeat = 3", "no key 'repeat'. Did you mean 'repeats'"),
        ("folds = 1", "folds must be a whole number, 2 or more"),
        ("folds = 500", "'veteran' cannot be used. The number of folds"),
        ("level = 95", "level must be a number above 0 and below 1"),
        ("seed = ", "not valid TOML"),
        ("models = []", "models is empty"),
        ('models = ["coxx"]', "Did you mean 'cox'"),
        ('models = ["cox", "cox"]', "Two models are called 'cox'"),
        ('models = ["nothing-*"]', "matches 'nothing-*'"),
        ('models = [{name = "cox", ties = "efron"}]', "A model has no key 'ties'"),
        ('models = [{name = "cox", params = {tie = "efron"}}]', "Did you mean 'ties'"),
        ('models = [{name = "cox", search = {ties = "efron"}}]', "must be a list of values"),
        ('models = [{name = "cox", tune = true}]', "no search space"),
        ('models = [{name = "cox", label = "kaplan-meier"}]', "label of the baseline"),
        ('models = [{name = "cox", datasets = ["rossi"]}]', "not in this benchmark"),
        ('metrics = ["brier_gains"]', "Did you mean 'brier_gain'"),
        ('metrics = ["uno"]\nrank_by = "auc"', "rank_by must be one of 'uno'"),
        ('models = ["cox"]\nreference = "Cox"', "Did you mean 'cox'"),
        ('reference = "kaplan-meier"', "the baseline takes no part"),
        ("digits = 0", "digits must be a whole number, 1 or more"),
        ("floor = 0", "floor must be a number above 0 and below 1"),
        ("floor = 0.001", "floor would have no effect"),
        ('datasets = [{name = "veteran", splits = "absent.csv"}]', "splits cannot be read from"),
        (
            'datasets = [{name = "bmt", cause = 1}]\nmodels = {name = "tree", tune = true}\n'
            'tuning = {metric = "censored_log_likelihood"}',
            "the likelihood is of all causes",
        ),
        ("[tuning]\nfold = 2", "[tuning] has no key 'fold'"),
        ('datasets = ["vetran"]', "Did you mean 'veteran'"),
        ('datasets = [{name = "veteran", horizon = 900}]', "where the follow-up of a fold ends"),
        ('datasets = [{name = "macs", horizon = 2}]', "takes no horizon"),
        ('datasets = [{name = "veteran", time = "t"}]', "has no key 'file'"),
        ('datasets = [{name = "bmt", cause = 3}]', "There is no cause 3"),
        ('datasets = [{name = "veteran", external = "rossi"}]', "the external data need too"),
        ('datasets = [{file = "absent.csv", time = "t", event = "e"}]', "absent.csv"),
        ('datasets = [{file = "absent.csv"}]', "its time and event columns"),
    ],
)
def test_a_bad_configuration_is_named_and_nothing_is_written(text, message, tmp_path):
    (tmp_path / "b.toml").write_text(text if text.startswith("datasets") else f'datasets = ["veteran"]\n{text}')
    finished = riskset("benchmark", tmp_path / "b.toml", "--out", tmp_path / "out")
    assert finished.exit_code == 2
    assert message in finished.stderr
    assert not (tmp_path / "out").exists()


def test_the_weibull_adapter_predicts_what_lifelines_does_on_the_raw_columns():
    rossi = load("rossi")
    peer = WeibullAFTFitter().fit(rossi.X.assign(t=rossi.y.time, e=rossi.y.event), "t", "e")
    found = rs.create("lifelines-weibull").fit(rossi.X.assign(twice=2 * rossi.X.age, same=1), rossi.y)
    curves = found.predict_survival(rossi.X.assign(twice=2 * rossi.X.age, same=1), [10, 40])
    close(curves.values, peer.predict_survival_function(rossi.X, [10, 40]).T, 1e-4)


@pytest.mark.skipif(not find_spec("SurvSet"), reason="SurvSet is optional")
def test_survset_datasets_come_through_the_hook_on_request():
    assert registry().find("datasets", "survset-pbc").item.on_request
    assert sorted(load("survset-veteran").y.time) == sorted(load("veteran").y.time)
    assert load("survset-heart").y.is_split
    assert load("survset-diabetes").y.has_clusters
