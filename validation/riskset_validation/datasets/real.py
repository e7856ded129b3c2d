"""Real datasets, read from the peers' own packages when needed. None is copied into riskset."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.datasets.dataset import Dataset, Sample
from riskset_validation.extras import require


def _sample(table: Any, predictors: Sequence[str], outcome: dict[str, str]) -> Sample:
    """The rows that are complete in the columns used."""
    table = table[[*predictors, *outcome.values()]].dropna().reset_index(drop=True)
    return Sample(
        table[list(predictors)], rs.Outcome(**{role: table[name].to_numpy() for role, name in outcome.items()})
    )


def _lifelines(loader: str, predictors: str, **outcome: str) -> Sample:
    require("lifelines")
    return _sample(getattr(import_module("lifelines.datasets"), loader)(), predictors.split(), outcome)


def _sksurv(loader: str, predictors: str = "") -> Sample:
    require("sksurv")
    X, y = getattr(import_module("sksurv.datasets"), loader)()
    table = X.assign(event=y[y.dtype.names[0]], time=y[y.dtype.names[1]])
    return _sample(table, predictors.split() or list(X), {"time": "time", "event": "event"})


def _statsmodels(name: str) -> Any:
    require("statsmodels")
    return import_module(f"statsmodels.datasets.{name}").load_pandas().data


def _heart() -> Sample:
    table = _statsmodels("heart")
    return _sample(table.assign(x=(table.age - 50) / 10), ["x"], {"time": "survival", "event": "censors"})


def _strikes() -> Sample:
    table = _statsmodels("strikes")
    table = table.assign(x=100 * table.iprod, ended=np.True_)
    return _sample(table, ["x"], {"time": "duration", "event": "ended"})


DATASETS = [
    Dataset(
        "rossi",
        partial(_lifelines, "load_rossi", "fin age race wexp mar paro prio", time="week", event="arrest"),
        "Rossi, Berk and Lenihan (1980), arrests after release from prison; from lifelines",
        ("ties",),
    ),
    Dataset(
        "dd",
        partial(_lifelines, "load_dd", "un_continent_name regime start_year", time="duration", event="observed"),
        "Cheibub, Gandhi and Vreeland (2010), how long political leaders stay in office; from lifelines",
        ("ties", "categories"),
    ),
    Dataset(
        "leukemia",
        partial(_lifelines, "load_leukemia", "sex logWBC Rx", time="t", event="status"),
        "Remission of leukaemia, as published in Kleinbaum's textbook data (anderson.dat); from lifelines",
        ("ties",),
    ),
    Dataset(
        "larynx",
        partial(_lifelines, "load_larynx", "age Stage_II Stage_III Stage_IV", time="time", event="death"),
        "Deaths after cancer of the larynx; from lifelines",
        ("ties",),
    ),
    Dataset(
        "kidney-transplant",
        partial(
            _lifelines, "load_kidney_transplant", "age black_male white_male black_female", time="time", event="death"
        ),
        "Klein and Moeschberger (1997), deaths after a kidney transplant; from lifelines",
        ("ties",),
    ),
    Dataset(
        "lung",
        partial(_lifelines, "load_lung", "age sex ph.ecog ph.karno wt.loss", time="time", event="status"),
        "Loprinzi and others, North Central Cancer Treatment Group, complete rows; from lifelines",
        ("ties",),
    ),
    Dataset(
        "stanford",
        partial(
            _lifelines,
            "load_stanford_heart_transplants",
            "age year surgery transplant",
            time="stop",
            event="event",
            entry="start",
            subject="id",
        ),
        "Crowley and Hu (1977), Stanford heart transplants; from lifelines",
        ("ties", "entry", "start/stop"),
    ),
    Dataset(
        "recur",
        partial(_lifelines, "load_recur", "AGE TREAT", time="TIME1", event="CENSOR", entry="TIME0", subject="ID"),
        "Episodes of soreness, from Applied Survival Analysis (second edition); from lifelines",
        ("ties", "entry", "start/stop", "recurrent"),
    ),
    Dataset(
        "macs",
        partial(_lifelines, "load_multicenter_aids_cohort_study", "AIDSY", time="T", event="D", entry="W"),
        "Cole and Hudgens (2010), Multicenter AIDS Cohort Study; from lifelines",
        ("ties", "entry"),
    ),
    Dataset(
        "gbsg2",
        partial(_sksurv, "load_gbsg2"),
        "Schumacher and others (1994), German Breast Cancer Study Group 2; from scikit-survival",
        ("ties", "categories"),
    ),
    Dataset(
        "whas500",
        partial(_sksurv, "load_whas500"),
        "Hosmer, Lemeshow and May (2008), Worcester Heart Attack Study; from scikit-survival",
        ("ties", "categories"),
    ),
    Dataset(
        "veteran",
        partial(_sksurv, "load_veterans_lung_cancer"),
        "Kalbfleisch and Prentice (2002), Veterans' Administration lung cancer trial; from scikit-survival",
        ("ties", "categories"),
    ),
    Dataset(
        "aids",
        partial(_sksurv, "load_aids", "tx age cd4 karnof priorzdv sex"),
        "Hosmer, Lemeshow and May (2008), AIDS Clinical Trials Group 320; from scikit-survival",
        ("ties", "categories"),
    ),
    Dataset(
        "flchain",
        partial(_sksurv, "load_flchain", "age sex kappa lambda mgus"),
        "Dispenzieri and others (2012), serum free light chains and death; from scikit-survival",
        ("ties", "categories", "large"),
    ),
    Dataset(
        "breast-cancer",
        partial(_sksurv, "load_breast_cancer"),
        "Desmedt and others (2007), gene expression and metastasis; from scikit-survival",
        ("categories", "wide"),
    ),
    Dataset(
        "bmt",
        partial(_sksurv, "load_bmt"),
        "Scrucca, Santucci and Aversa (2007), bone marrow transplants; from scikit-survival",
        ("ties", "categories", "causes"),
    ),
    Dataset(
        "cgvhd",
        partial(_sksurv, "load_cgvhd", "tx age"),
        "Pintilie (2006), chronic graft-versus-host disease; from scikit-survival",
        ("ties", "categories", "causes"),
    ),
    Dataset("heart", _heart, "Miller (1976), heart transplants, with x = (age − 50) / 10; from statsmodels", ("ties",)),
    Dataset("strikes", _strikes, "Kennan (1985), strikes, with x = 100 × iprod; from statsmodels", ("ties",)),
]
