import numpy as np
import pytest

from riskset_validation import load
from riskset_validation.datasets.real import DATASETS
from riskset_validation.peers.plain import Plain
from riskset_validation.reference.freeze import ESTIMATORS
from riskset_validation.reference.frozen import frozen_values


@pytest.mark.parametrize("dataset", DATASETS, ids=lambda dataset: dataset.name)
def test_a_dataset_has_the_features_that_it_lists(dataset):
    sample = load(dataset.name)
    y, plain = sample.y, Plain.of(sample)
    found = {
        "ties": plain.has_ties,
        "entry": y.has_entry,
        "start/stop": y.is_split,
        "recurrent": y.is_recurrent,
        "causes": len(y.causes) > 1,
        "categories": sample.X.select_dtypes(exclude="number").size,
        "wide": plain.X.shape[1] > y.event.sum(),
        "large": len(y) > 2000,
    }
    assert set(dataset.features) == {feature for feature, present in found.items() if present}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_case_has_frozen_values(name):
    assert [case for case in ESTIMATORS[name].cases if not frozen_values(name, case, load(case))] == []


def test_frozen_values_are_not_used_for_other_data():
    rossi = load("rossi")
    assert not frozen_values("cox-efron", "rossi", rossi.changed(time=np.minimum(rossi.y.time, 51)))
