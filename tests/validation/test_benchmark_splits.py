"""The user's own splits."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, KFold, RepeatedStratifiedKFold, TimeSeriesSplit

import riskset as rs
from riskset_validation.benchmark.config import read_config
from riskset_validation.benchmark.identity import dataset_identity
from riskset_validation.benchmark.tasks import read_tasks

ROWS = np.arange(24)
DATA = pd.DataFrame({"x": np.sin(ROWS), "t": 1 + ROWS * 7 % 24, "e": (ROWS % 5 > 0).astype(int)})
X, Y = DATA[["x"]], rs.Outcome(DATA.t, DATA.e)
THIRDS = [(ROWS[j != ROWS % 3].tolist(), ROWS[j == ROWS % 3].tolist()) for j in range(3)]
HALVES = [(ROWS[:12].tolist(), ROWS[12:].tolist())]


def task_of(dataset, **settings):
    return read_tasks(read_config(None, {"datasets": [dataset], **settings}))[0]


def with_splits(splits, X=X, y=Y, **keys):
    return task_of({"X": X, "y": y, "splits": splits, **keys})


def pairs_of(task):
    return [(task.rows(split)[0].tolist(), task.rows(split)[2].tolist()) for split in task.test_set.splits]


def as_table(pairs):
    lines = [
        (j, row, side)
        for j, pair in enumerate(pairs)
        for side, rows in zip(("train", "test"), pair, strict=True)
        for row in rows
    ]
    return pd.DataFrame(lines, columns=["fold", "row", "set"])


@settings(max_examples=25)
@given(st.integers(1, 6), st.integers(0, 2**31))
def test_any_splits_reach_the_models_as_they_were_given(count, seed):
    random = np.random.default_rng(seed)
    orders = [random.permutation(24).tolist() for _ in range(count)]
    pairs = [(sorted(order[: random.integers(8, 20)]), sorted(order[-3:])) for order in orders] + HALVES
    task = with_splits(iter(pairs))
    assert pairs_of(task) == pairs
    assert task.test_set.test_to_train == sum(len(test) for _, test in pairs) / sum(len(train) for train, _ in pairs)


@pytest.mark.parametrize(
    ("splitter", "last"),
    [(RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0), (2, 3)), (TimeSeriesSplit(3), (1, 3))],
)
def test_a_scikit_learn_splitter_gives_its_own_splits_in_repeats_and_folds(splitter, last):
    task = with_splits(splitter)
    assert pairs_of(task) == [(train.tolist(), test.tolist()) for train, test in splitter.split(X, DATA.e)]
    assert task.test_set.splits[-1] == last


def test_subjects_are_a_splitters_groups_and_must_stay_whole():
    y = rs.Outcome(DATA.t, DATA.e, cluster=[f"ward {j // 2}" for j in ROWS])
    assert len(pairs_of(with_splits(GroupKFold(3), y=y))) == 3
    with pytest.raises(rs.DataError, match="same cluster on both sides.*ward 0, ward 1"):
        with_splits(THIRDS, y=y)
    y = rs.Outcome(np.tile([1, 2], 12), ROWS % 2, entry=np.tile([0, 1], 12), subject=100 + ROWS // 2)
    with pytest.raises(rs.DataError, match="Split 1 has rows of the same subject on both sides.*: 106"):
        with_splits([(ROWS[:13], ROWS[13:])], y=y)


@pytest.mark.parametrize("splits", ['"sides.csv"', '"folds.csv"', '"pairs.json"', '{column = "part"}'])
def test_toml_takes_splits_from_a_file_or_a_column(splits, tmp_path):
    DATA.assign(part=ROWS % 3).to_csv(tmp_path / "data.csv", index=False)
    as_table(THIRDS).to_csv(tmp_path / "sides.csv", index=False)
    pd.DataFrame({"row": ROWS, "fold": ROWS % 3})[::-1].to_csv(tmp_path / "folds.csv", index=False)
    (tmp_path / "pairs.json").write_text(json.dumps([{"train": train, "test": test} for train, test in THIRDS]))
    dataset = f'file = "data.csv"\ntime = "t"\nevent = "e"\npredictors = ["x"]\nsplits = {splits}'
    (tmp_path / "b.toml").write_text(f"[[datasets]]\n{dataset}")
    (task,) = read_tasks(read_config(tmp_path / "b.toml", {}))
    assert pairs_of(task) == THIRDS
    assert list(task.X) == ["x"]


@pytest.mark.parametrize("shuffle", [False, True])
def test_each_column_is_a_repeat_or_one_split_and_no_predictor(shuffle):
    table = X.assign(side=np.where(ROWS < 12, "Train", "Test"), site=np.array(list("abc"))[ROWS % 3])
    task = with_splits({"column": ["side", "site"]}, table, shuffle=shuffle)
    assert pairs_of(task) == HALVES + THIRDS
    assert (list(task.X), task.test_set.predictors) == (["x"], 1)


@pytest.mark.filterwarnings("ignore::riskset.DataWarning")
@pytest.mark.parametrize("lost", [{"predictors": ["x", "gappy"]}, {"predictors": ["x"], "where": "kept=1"}])
def test_where_a_file_loses_rows_only_a_column_can_split_it(lost, tmp_path):
    columns = {"gappy": np.where(ROWS > 0, np.cos(ROWS), np.nan), "kept": (ROWS > 0).astype(int), "part": ROWS % 3}
    DATA.assign(**columns).to_csv(tmp_path / "data.csv", index=False)
    dataset = {"file": tmp_path / "data.csv", "time": "t", "event": "e", **lost}
    with pytest.raises(rs.DataError, match="would point to other rows"):
        task_of(dataset | {"splits": [(range(12), range(12, 23))]})
    task = task_of(dataset | {"splits": {"column": "part"}})
    assert list(task.y.time[task.rows((1, 2))[2]]) == list(DATA.t[ROWS % 3 == 1])


def test_the_training_rows_are_part_of_a_datasets_identity():
    def identity(splits):
        return dataset_identity(with_splits(splits))["splits"]

    assert (
        identity(THIRDS) == identity(as_table(THIRDS)) == identity([(j != ROWS % 3, j == ROWS % 3) for j in range(3)])
    )
    assert identity(THIRDS) != identity([(train[1:], test) for train, test in THIRDS])


def test_nothing_is_left_out_silently():
    with pytest.warns(rs.DataWarning, match=r"make no use of row 0 \(counting from 0\)"):
        with_splits([(ROWS[1:12], ROWS[12:])])
    with pytest.raises(rs.DataError, match="repeats would have no effect"):
        task_of({"X": X, "y": Y, "splits": HALVES}, repeats=5)
    with pytest.raises(rs.DataError, match="both external and splits"):
        with_splits(HALVES, external="veteran")


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        ([*HALVES, (ROWS[:13], ROWS[12:])], "Split 2 both trains and tests on row 12"),
        ([(ROWS[:12] + 1, ROWS[12:] + 1)], "row 24, but the rows are 0 to 23. If yours count from 1"),
        ([(ROWS[:12], [-1])], "test set has row -1"),
        ([([1, 2, 2], ROWS[12:])], "row 2 .* more than once"),
        ([([1.5], ROWS[12:])], "whole numbers"),
        ([(["a"], ROWS[12:])], "whole numbers"),
        ([([True], ROWS[12:])], "mask of 1 rows"),
        ([(ROWS, [])], "test set has no rows"),
        ([([0, 5], ROWS[12:])], "no event among its training rows"),
        (HALVES * 2, "Splits 1 and 2 are the same"),
        (HALVES[0], "Put even a single pair in a list"),
        ([], "holds no split"),
        (5, "splits must be a file"),
        ({"columns": "x"}, "has no key 'columns'"),
        ({"column": "X"}, "Did you mean 'x'"),
        (KFold(3, shuffle=True), "a whole number as its random_state"),
        (KFold(30), "KFold cannot split it"),
        (as_table(THIRDS).rename(columns={"row": "id"}), "This one has: fold, id, set"),
        (as_table(THIRDS).replace("test", "valid"), "not valid"),
        (as_table(THIRDS).replace(2, np.nan), "empty cells under fold, row"),
        (as_table(THIRDS).drop(columns="set"), "Repeat 1 of the splits has rows 0, 1"),
    ],
)
def test_bad_splits_are_named(splits, message):
    with pytest.raises(rs.DataError, match=message):
        with_splits(splits)
