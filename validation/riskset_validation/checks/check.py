"""A check, and the context that it is given: one model and one dataset."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.datasets.dataset import Dataset, Sample
from riskset_validation.results import Finding

KINDS = ("contract", "agreement", "truth", "skill")
ABOUT_THE_DATA = ("formula", "strata", "offset", "cause")  # These parameters choose columns, and no other estimator.


@dataclass(frozen=True)
class CheckContext:
    """What a check works with: one model and one dataset.

    Attributes:
        dataset: The dataset's name, or that of the simulation that the check makes for itself.
        load: Gives the data of a registered dataset; `sample` calls it.
        settings: Parameters that the user set, over the spec's `check_params`.
        seed: For the check's own random numbers, and the model's `random_state`.
        configurations: For each model that `create` has made, its parameters that are not the defaults.
    """

    spec: rs.ModelSpec
    dataset: str
    load: Callable[[], Sample]
    settings: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    full: bool = False
    is_own: bool = False
    configurations: list[dict[str, str]] = field(default_factory=list)

    @property
    def sample(self) -> Sample:
        return self.load()

    @property
    def is_random(self) -> bool:
        return "random_state" in self.spec.model.parameter_names()

    @property
    def takes_causes(self) -> bool:
        return self.spec.estimand is not rs.Estimand.HAZARD

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def lacks(self, needs: rs.Supports) -> str:
        """Why the model cannot take data with these needs, or "" if it can."""
        lacking = [str(support.name).lower() for support in needs & ~self.spec.capabilities.supports]
        return f"The model does not declare support for {' or '.join(lacking)}." if lacking else ""

    def create(self, draw: int = 0, **parameters: Any) -> rs.Model:
        """An unfitted model. Each `draw` has another `random_state`."""
        seeded = {"random_state": (1_000 * self.seed + draw) % 2**31} if self.is_random else {}
        chosen, model = {**self.spec.check_params, **parameters, **self.settings}, self.spec.model()
        defaults = {name: repr(value) for name, value in model.get_params().items()}
        changed = {name: repr(value) for name, value in chosen.items() if repr(value) != defaults.get(name)}
        self.configurations.append({name: value for name, value in changed.items() if name not in ABOUT_THE_DATA})
        return model.set_params(**chosen | seeded)

    def fit(self, sample: Sample, draw: int = 0, **parameters: Any) -> rs.Model:
        return self.create(draw, **sample.roles, **parameters).fit(sample.X, sample.y)


def usual_datasets(spec: rs.ModelSpec, datasets: Sequence[Dataset], full: bool) -> list[str]:
    """One real and one simulated dataset that suit the model's interface."""
    if spec.estimand is rs.Estimand.HAZARD:
        return ["veteran", "one-cause", "gbsg2", "rossi"] if full else ["veteran", "one-cause"]
    return ["bmt", "two-causes", "two-causes+tied", "veteran"] if full else ["bmt", "two-causes"]


@dataclass(frozen=True)
class Check:
    """One promise, and the function that puts a model to it.

    Args:
        run: Takes a `CheckContext`, and returns a `Finding` or several.
        kind: One of `KINDS`.
        datasets: Given a model, the registered datasets and whether the run is full, names the datasets to run
            on. With none, the check does not apply to that model.
        procedure: What the check does, in a sentence. A failure's message opens with it.
        advice: What to look at in a model that fails. The message ends with it.
        repeat: Whether a full run makes a check of truth with three seeds.
    """

    name: str
    run: Callable[[CheckContext], Finding | Iterable[Finding]]
    kind: str = "contract"
    datasets: Callable[[rs.ModelSpec, Sequence[Dataset], bool], Iterable[str]] = usual_datasets
    procedure: str = ""
    advice: str = ""
    repeat: bool = True

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise rs.PluginError(f"The check {self.name!r} has the kind {self.kind!r}; choose from {KINDS}.")

    @property
    def full_seeds(self) -> int:
        return 3 if self.kind == "truth" and self.repeat else 1


def on(*names: str) -> Callable[..., Sequence[str]]:
    """For a check that runs on the same datasets for every model."""
    return lambda *_: names


def probe_times(y: rs.Outcome, count: int = 6) -> np.ndarray:
    """Event times from the first to late in follow-up, and a time between each and the one before it."""
    events = np.unique(y.time[y.event])
    chosen = np.unique(np.linspace(0, 0.9 * (len(events) - 1), count).round().astype(int))
    return np.unique([events[chosen], (events[chosen] + np.append(0, events)[chosen]) / 2])


def probe_rows(rows: int, count: int = 4) -> np.ndarray:
    return np.unique(np.linspace(0, rows - 1, count).round().astype(int))


def predict_all_curves(model: rs.Model, X: Any, times: np.ndarray, hazards: bool = True) -> dict[str, np.ndarray]:
    """Every curve that the model's estimand gives, as rows × times, by name."""
    several = len(model.causes_) > 1
    questions: dict[str, tuple[Callable[..., rs.Curves], Any]] = {}
    one_cause_only = bool(model.training_.competing) or model.training_.recurrent
    gives_hazards = model.estimand_ is not rs.Estimand.CUMULATIVE_INCIDENCE
    if gives_hazards and not one_cause_only:
        questions["survival"] = (model.predict_survival, None)
    for cause in model.causes_:
        suffix = f" of cause {cause}" if several else ""
        if not one_cause_only:
            questions[f"incidence{suffix}"] = (model.predict_incidence, cause)
        if gives_hazards and (hazards or one_cause_only):
            questions[f"cumulative hazard{suffix}"] = (model.predict_cumulative_hazard, cause)
    return {name: predict(X, times, cause=cause, extend=True).values for name, (predict, cause) in questions.items()}


def predict_probabilities(model: rs.Model, X: Any, times: np.ndarray) -> np.ndarray:
    """`predict_all_curves` as quantities × rows × times, with hazards as exp(−H), so one tolerance suits them all."""
    answers = predict_all_curves(model, X, times)
    return np.stack([np.exp(-values) if "hazard" in name else values for name, values in answers.items()])


def has_attribute(model: Any, name: str) -> bool:
    """As `hasattr`, but without running a property, so that an error inside one is not taken for its absence."""
    return name in vars(model) or hasattr(type(model), name)


def gives_standard_errors(model: Any) -> bool:
    """Whether a fit has `coef_` and `se_`, with a number for each column. An error in either of them is raised."""
    if not (has_attribute(model, "coef_") and has_attribute(model, "se_")):
        return False
    try:
        return np.shape(model.coef_) == np.shape(model.se_) == (len(model.columns_),)
    except rs.EstimandError:  # The fit says that it has none, and why.
        return False
