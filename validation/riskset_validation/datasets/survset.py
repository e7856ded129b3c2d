"""The datasets of the SurvSet package, where it is installed, named like "survset-pbc"."""

import csv
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import riskset as rs
from riskset_validation.datasets.dataset import Dataset, Sample


def _load(name: str) -> Sample:
    """Missing predictors stay missing, so that a benchmark imputes them within each training fold."""
    from SurvSet.data import SurvLoader

    table = SurvLoader().load_dataset(name)["df"].reset_index(drop=True)
    if "time2" in table:
        table = table[table.time2 > table.time].reset_index(drop=True)
        y = rs.Outcome(table.time2, table.event, entry=table.time, subject=table.pid)
    else:
        y = rs.Outcome(table.time, table.event, cluster=table.pid if table.pid.duplicated().any() else None)
    X = table.filter(regex="^(num|fac)_")
    return Sample(X.astype({name: "category" for name in X if name.startswith("fac_")}), y)


def _listed() -> list[Dataset]:
    """From the package's own index, which is read without importing the package or pandas."""
    found = find_spec("SurvSet")
    index = next(Path(found.origin).parent.glob("resources/*/df_ds.csv"), None) if found and found.origin else None
    datasets = []
    for line in csv.DictReader(index.read_text("utf-8").splitlines()) if index else ():
        name, rows = line["ds"], int(line["n"])
        features = {
            "entry": line["is_td"] == "True",
            "start/stop": line["is_td"] == "True",
            "categories": int(line["n_fac"]) > 0,
            "wide": int(line["n_num"]) + int(line["n_ohe"]) > rows,
            "large": rows > 2000,
        }
        source, present = f"The dataset {name} of the SurvSet package", tuple(filter(features.get, features))
        datasets.append(Dataset(f"survset-{name}", partial(_load, name), source, present, on_request=True))
    return datasets


DATASETS = _listed()
