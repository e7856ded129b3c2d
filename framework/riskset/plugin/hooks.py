"""The hooks that a plugin module may implement, and the description of a model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import pluggy

from riskset.errors import PluginError
from riskset.estimands import Estimand
from riskset.models.base import Model
from riskset.models.capabilities import Capabilities
from riskset.models.cause_specific import CauseSpecificModel
from riskset.models.hazard import HazardModel
from riskset.models.incidence import IncidenceModel

hookspec = pluggy.HookspecMarker("riskset")
hookimpl = pluggy.HookimplMarker("riskset")

INTERFACES = {
    HazardModel: Estimand.HAZARD,
    CauseSpecificModel: Estimand.CAUSE_SPECIFIC_HAZARD,
    IncidenceModel: Estimand.CUMULATIVE_INCIDENCE,
}


@dataclass(frozen=True)
class ModelSpec:
    """A model under the name by which users, the harness and the benchmark know it.

    Args:
        name: The name for `rs.create` and the command line.
        model: The class, or what `rs.wrap` returned.
        implements: A known estimator, such as "cox-efron", to whose numbers the harness then holds the
            model; or a mapping from several such names to the parameters that select each.
        check_params: Parameters that make the model cheap enough for the harness.
        precision: The relative rounding error of the model's arithmetic, such as 1e-4 for float32.
        peer: The library that the model merely wraps, if it does. The default harness run leaves it out.
        search_space: For each parameter, what the benchmark tries when it tunes the model: a list of values, a range
            such as {"log_uniform": (0.001, 1)}, or a distribution of scipy.stats.
        reference: Another implementation of the same model, as a class or a registered name. The harness compares
            their curves on every dataset that both can take.
        shrinks: Whether the model recovers only part of each effect even from thousands of rows, as a shallow tree or
            a strong penalty does. The harness then holds its effects only to their direction and order.
    """

    name: str
    model: type[Model]
    implements: str | Mapping[str, Mapping[str, Any]] | None = None
    check_params: Mapping[str, Any] = field(default_factory=dict)
    precision: float = 1e-9
    peer: str | None = None
    search_space: Mapping[str, Any] = field(default_factory=dict)
    reference: "type[Model] | str | None" = None
    shrinks: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise PluginError(f"ModelSpec takes a name first and a class second, but got {self.name!r} first.")
        for name in self.estimators if isinstance(self.implements, str | Mapping | None) else [self.implements]:
            if not isinstance(name, str):
                raise PluginError(f"implements= of the model {self.name!r} takes a name or a mapping, not {name!r}.")
        if isinstance(wrapped := cast(Any, self.model), Model) and callable(wrapped):
            if repr(wrapped) != repr(type(wrapped)()):
                raise PluginError(f"Set the parameters of {self.name!r} on the estimator, before it is wrapped.")
            object.__setattr__(self, "model", type(wrapped))
        if not isinstance(self.model, type) or not issubclass(self.model, tuple(INTERFACES)):
            raise PluginError(
                f"The model {self.name!r} must be a subclass (not an instance) of rs.HazardModel, "
                f"rs.CauseSpecificModel or rs.IncidenceModel, but is {self.model!r}."
            )

    @property
    def estimand(self) -> Estimand:
        return next(estimand for kind, estimand in INTERFACES.items() if issubclass(self.model, kind))

    @property
    def capabilities(self) -> Capabilities:
        """What the model takes, with the parameters that the harness gives it."""
        return self.model().set_params(**self.check_params).capabilities

    @property
    def estimators(self) -> Mapping[str, Mapping[str, Any]]:
        """`implements` as a mapping."""
        return {self.implements: {}} if isinstance(self.implements, str) else self.implements or {}


@hookspec
def riskset_models() -> Iterable[ModelSpec]:  # type: ignore[empty-body]
    """The models that the plugin adds."""


@hookspec
def riskset_metrics() -> Iterable[Any]:  # type: ignore[empty-body]
    """The `rs.MetricSpec`s that the plugin adds to scorers, cross-validation and the benchmark."""


@hookspec
def riskset_datasets() -> Iterable[Any]:  # type: ignore[empty-body]
    """The `riskset_validation.Dataset`s that the plugin adds to the harness and the benchmark."""


@hookspec
def riskset_checks() -> Iterable[Any]:  # type: ignore[empty-body]
    """The `riskset_validation.Check`s that the plugin adds to the harness."""


@hookspec
def riskset_commands() -> Iterable[Any]:  # type: ignore[empty-body]
    """The `click.Command`s that the plugin adds to the command line."""
