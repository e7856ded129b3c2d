"""One run as for a paper: own splits, a distribution to search, a reference, and the tables and figures."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored

import riskset as rs
from riskset_validation import load
from riskset_validation.benchmark import (
    latex,
    open_results,
    print_leaderboard,
    run_benchmark,
    write_paper,
    write_report,
)
from riskset_validation.peers.data import PeerData
from support import close, riskset

HOSTILE = r"=1+1 \input{x} 5% $a_$ & ../"
LIKELIHOOD = "censored_log_likelihood"
# The training rows are not all the others, and the test rows overlap.
PAIRS = [(range(80), range(80, 137)), (range(30, 90), range(100, 137)), (range(60, 137), range(50))]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    class Constant(rs.HazardModel):
        """A constant hazard: `scale` times that of the training rows."""

        scale: float = 1.0

        def _fit(self, X, y):
            self.rate_ = self.scale * y.event.sum() / y.time.sum()

        def _cumulative_hazard(self, X, times):
            return np.tile(self.rate_ * times, (len(X), 1))

    folder = tmp_path_factory.mktemp("paper")
    return {
        "out": folder / "results",
        "models": [
            {"name": "cox", "label": "Cox PH"},
            {"name": Constant(), "label": "tuned", "search": {"scale": stats.loguniform(0.1, 10)}},
            {"name": "cox", "label": HOSTILE, "params": {"ties": "no such rule"}},
        ],
        "datasets": [
            {"name": "veteran", "splits": PAIRS},
            {"name": "veteran", "label": "@held_out", "splits": PAIRS[:1]},
            "scenario-competing",
        ],
        "metrics": ["concordance", LIKELIHOOD],
        "tuning": {"metric": LIKELIHOOD, "candidates": 8, "folds": 2},
        "floor": 1e-4,
        "folds": 2,
        "repeats": 1,
        "workers": 1,
        "report": False,
    }


@pytest.fixture(scope="module")
def paper(study):
    return study["out"].parent / "paper"


@pytest.fixture(scope="module")
def results(study, paper):
    return run_benchmark(**study, paper=paper)


@pytest.fixture(scope="module")
def concordances():
    """Those of scikit-survival's Cox model on `PAIRS`."""
    data, found = PeerData.of(load("veteran")), []
    for train, test in PAIRS:
        peer = CoxPHSurvivalAnalysis(ties="efron").fit(data.X[train], data.structured[train])
        found.append(concordance_index_censored(data.event[test], data.time[test], peer.predict(data.X[test]))[0])
    return np.array(found)


def test_own_splits_are_scored_as_scikit_survival_scores_them(results, concordances, paper):
    close(results.values("concordance", "veteran")["Cox PH"], concordances, 1e-12)
    se = concordances.std(ddof=1) * np.sqrt(1 / 3 + (57 + 37 + 50) / (80 + 60 + 77))
    line = (
        pd.read_csv(paper / "spread.csv")
        .set_index(["dataset", "model", "metric"])
        .loc["veteran", "Cox PH", "concordance"]
    )
    close(line.to_numpy(), [concordances.mean(), concordances.std(ddof=1), se, 3, 0], 1e-12)
    found = results.comparison("veteran", "concordance", "Cox PH", "kaplan-meier")
    close(found.upper - found.difference, stats.t.ppf(0.975, 2) * se, 1e-9)


def test_a_single_split_has_the_standard_error_of_its_test_rows(results):
    rows, fit = results.predictions("@held_out", "Cox PH")
    y, draws = load("veteran").y[rows], np.random.default_rng(0).integers(57, size=(100, 57))
    spread = np.std([concordance_index_censored(y.event[at], y.time[at], fit.risk[0, at])[0] for at in draws])
    (line,) = (
        results.spread().query("dataset == '@held_out' and model == 'Cox PH' and metric == 'concordance'").itertuples()
    )
    assert 0.6 < line.se / spread < 1.5
    assert results.comparison("@held_out", "concordance", "Cox PH", "kaplan-meier").verdict == "better"


def test_a_run_resumes_with_the_same_splits_and_no_others(results, study):
    def resume(splits):
        return run_benchmark(**study | {"datasets": [{"name": "veteran", "splits": splits}, *study["datasets"][1:]]})

    pd.testing.assert_frame_equal(resume(results.splits("veteran")).scores, results.scores)
    with pytest.raises(rs.DataError, match="dataset 'veteran', the splits changed"):
        resume([PAIRS[0], (range(31, 90), PAIRS[1][1]), PAIRS[2]])
    with pytest.raises(rs.DataError, match="model 'tuned', floor was 0.0001"):
        run_benchmark(**study | {"floor": 1e-5})


def test_tuning_by_the_likelihood_finds_the_true_scale(results):
    chosen = results.fits.query("model == 'tuned'").chosen.str.removeprefix("scale=").astype(float)
    assert len(chosen) == 6
    assert np.abs(np.log(chosen)).max() < np.log(2.5)


def test_competing_causes_have_one_likelihood_with_the_runs_floor(results, study):
    rows, fit = results.predictions("scenario-competing", "Cox PH")
    y, times, seen = load("scenario-competing").y[rows], results.test_sets["scenario-competing"].times, []
    for time, cause, curves in zip(y.time, y.cause, fit.curves.swapaxes(0, 1), strict=True):
        if cause and time <= times[-1]:
            seen.append(np.diff(curves[cause - 1])[(times < time).sum() - 1])
        else:
            seen.append(1 - np.interp(time, times, curves.sum(axis=0)))
    assert min(seen) < 1e-4
    for found in (results, open_results(study["out"])):
        close(found.values(LIKELIHOOD, "scenario-competing")["Cox PH"][0], np.log(np.maximum(seen, 1e-4)).mean(), 1e-10)
    assert set(results.scores.metric) == {"concordance", "concordance:1", "concordance:2", LIKELIHOOD}


def test_cox_is_the_reference_under_any_label_and_the_baseline_is_only_shown(results, study, capsys):
    print_leaderboard(results)
    printed = capsys.readouterr().out
    assert re.search(r"kaplan-meier \(baseline\) +0.500 *\n", printed)
    assert "concordance against Cox PH: Wilcoxon's signed-rank test across real datasets" in printed
    assert "With only 2 datasets" in printed
    assert set(results.against_reference().model) == {"tuned", HOSTILE}
    assert set(open_results(study["out"], "concordance", "tuned").against_reference().model) == {"Cox PH", HOSTILE}
    with pytest.raises(rs.DataError, match="no reference model"):
        open_results(study["out"], "concordance", reference=False).against_reference()


def test_the_report_has_the_tests_across_datasets(results, study, tmp_path):
    write_report(open_results(study["out"], "concordance"), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(fact in page for fact in ("Friedman test", "signed-rank test", "(baseline)", "3 given splits"))


def test_tables_show_the_spread_and_keep_users_text_as_text(results, paper, concordances):
    expected = f"{concordances.mean():.3f} ± {concordances.std(ddof=1):.3f}"
    table = pd.read_csv(paper / "scores-concordance.csv", index_col="dataset")
    assert list(table) == ["Cox PH", "tuned", f"'{HOSTILE}", "baseline"]
    assert list(table.index) == ["veteran", "'@held_out", "scenario-competing"]
    assert table["Cox PH"]["veteran"] == expected
    for name in ("spread.csv", "ranks.csv", "reference.csv"):
        assert f"'{HOSTILE}" in set(pd.read_csv(paper / name).model)
    source = (paper / "scores-concordance.tex").read_text()
    assert r"& =1+1 \textbackslash{}input\{x\} 5\% \$a\_\$ \& ../ & Baseline" in source
    assert r"veteran & \textbf{" + expected.replace("±", r"$\pm$") + "} &" in source
    assert r"\emph{Mean rank} & 1.00 & 2.50 & 2.50 &" in source
    assert source.count(r"\rlap{$^\dagger$}") == 3
    assert latex.escape("[a]\n\n*b--c^^5c") == r"{[}a{]}  {*}b-{}-c\textasciicircum{}\textasciicircum{}5c"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is optional")
def test_the_tables_compile(results, paper, tmp_path):
    tables = "".join(path.read_text() for path in paper.glob("*.tex"))
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{tables}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True, capture_output=True)


def test_figures_are_vectors_without_type_3_fonts(results, paper):
    names = ["ranks-concordance-1", "gaps-concordance-1", "reference-concordance-real"]
    for name in [*names, "differences-concordance-scenario-competing"]:
        pdf, svg = (paper / f"{name}.pdf").read_bytes(), ElementTree.parse(paper / f"{name}.svg")
        assert pdf.startswith(b"%PDF")
        assert not re.search(rb"/Type3|/Subtype /Image|/CreationDate", pdf)
        assert svg.find(".//{*}path") is not None
        assert svg.find(".//{*}image") is None
    with pytest.raises(rs.DataError, match="is a file"):
        write_paper(results, paper / "ranks.csv" / "inside")


def test_the_command_writes_tables_even_for_the_baseline_alone(tmp_path):
    lines = ['models = "kaplan-meier"', 'datasets = ["veteran", "rossi"]', 'metrics = "concordance"', "digits = 2"]
    (tmp_path / "b.toml").write_text("\n".join(lines))
    finished = riskset("benchmark", tmp_path / "b.toml", "--out", tmp_path / "out", "--paper", tmp_path / "paper")
    assert "Ranks need two or more models" in finished.stdout
    assert "veteran,0.50 ± 0.00\n" in (tmp_path / "paper/scores-concordance.csv").read_text("utf-8")
