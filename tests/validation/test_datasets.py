import numpy as np
import pytest

from riskset_validation import load
from riskset_validation.datasets import interval_censored, real
from riskset_validation.reference.freeze import ESTIMATORS
from riskset_validation.reference.frozen import frozen_values


@pytest.mark.parametrize("dataset", [*real.DATASETS, *interval_censored.DATASETS], ids=lambda dataset: dataset.name)
def test_a_dataset_has_the_features_that_it_lists(dataset):
    assert set(dataset.features) == set(load(dataset.name).features)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_case_has_frozen_values(name):
    assert [case for case in ESTIMATORS[name].cases if not frozen_values(name, case, load(case))] == []


def test_frozen_values_are_not_used_for_other_data():
    rossi = load("rossi")
    assert not frozen_values("cox-efron", "rossi", rossi.changed(time=np.minimum(rossi.y.time, 51)))
