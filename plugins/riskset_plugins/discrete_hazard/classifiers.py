"""Fitting any scikit-learn classifier, or a pipeline that ends in one, to weighted examples."""

from importlib.util import find_spec
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Bools, Floats, Ints

# These make a classifier treat the two classes as equally common, and the values that leave them as they are.
REBALANCING = {"class_weight": (None,), "scale_pos_weight": (None, 1), "is_unbalance": (None, False)}
# The mean predicted chance of an event, on the training examples, may be off by this factor.
DISTORTION = 1.5
EXAMPLES_TO_TEST = 5_000


def unfitted_copy(classifier: Any, random_state: int | None) -> Any:
    """A copy that gives probabilities, with `random_state` wherever it has no seed. None gives the default."""
    if find_spec("sklearn") is None:
        raise rs.PluginError(
            "DiscreteHazard needs scikit-learn. In a clone of riskset, run: pip install '.[scikit-learn]'"
        )
    from sklearn.base import clone
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    if classifier is None:
        return make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky", tol=1e-10))
    if isinstance(classifier, type) or not hasattr(classifier, "get_params"):
        raise rs.DataError(f"classifier must be an estimator, such as LogisticRegression(), not {classifier!r}.")
    if not hasattr(classifier, "predict_proba"):
        raise rs.DataError(
            f"{type(classifier).__name__} has no predict_proba, and a hazard needs probabilities. Choose a classifier "
            "that has one, or put this one in scikit-learn's CalibratedClassifierCV."
        )
    seeds = {}
    for path, value in classifier.get_params().items():
        name = path.rpartition("__")[2]
        if name in REBALANCING and value not in REBALANCING[name]:
            raise rs.DataError(
                f"The classifier has {path}={value!r}, which makes events look more common than they are, so every "
                "hazard would be wrong. Leave it at its default."
            )
        if name == "random_state" and value is None:
            seeds[path] = random_state
    return clone(classifier).set_params(**seeds)


def allows_nan(classifier: Any) -> bool:
    """Whether the classifier takes missing values, or is a pipeline that fills them in first."""
    if not hasattr(classifier, "__sklearn_tags__") or isinstance(classifier, type):
        return False
    if hasattr(classifier, "steps"):
        return any(type(step).__name__.endswith("Imputer") for _, step in classifier.steps)
    return bool(classifier.__sklearn_tags__().input_tags.allow_nan)


def fit_weighted(classifier: Any, X: Floats, labels: Ints, weight: Floats, random_state: int | None) -> Any:
    """Give the weights to every step that takes them. If the classifier itself takes none, draw examples by weight."""
    import sklearn
    from sklearn.utils.validation import has_fit_parameter

    def weight_arguments(estimator: Any) -> list[str]:
        if hasattr(estimator, "steps"):
            return [f"{name}__{each}" for name, step in estimator.steps for each in weight_arguments(step)]
        return ["sample_weight"] if has_fit_parameter(estimator, "sample_weight") else []

    last = classifier
    while hasattr(last, "steps"):
        last = last.steps[-1][1]
    if not weight_arguments(last):
        # Each example is repeated as often as its weight says, on average.
        copies = weight + np.random.default_rng(random_state).random(len(weight))
        drawn = np.repeat(np.arange(len(weight)), copies.astype(np.intp))
        return classifier.fit(X[drawn], labels[drawn])
    with sklearn.config_context(enable_metadata_routing=False):
        return classifier.fit(X, labels, **dict.fromkeys(weight_arguments(classifier), weight))


def refuse_distorted_chances(classifier: Any, X: Floats, is_event: Bools, weight: Floats) -> None:
    """Some classifiers rank well but give no true probabilities, and every curve would then be wrong."""
    predicted = 0.0
    for rows in (np.flatnonzero(is_event), np.flatnonzero(~is_event)):
        some = rows[:: len(rows) // EXAMPLES_TO_TEST + 1]
        predicted += weight[rows].sum() * np.average(classifier.predict_proba(X[some])[:, 1], weights=weight[some])
    ratio = predicted / weight[is_event].sum()
    if not 1 / DISTORTION < ratio < DISTORTION:
        raise rs.DataError(
            f"On its own training examples {type(classifier).__name__} predicts {ratio:.2g} times as many events as "
            "there are, so its probabilities would give wrong hazards. Use no class weights, train it for longer, or "
            "put it in scikit-learn's CalibratedClassifierCV."
        )
