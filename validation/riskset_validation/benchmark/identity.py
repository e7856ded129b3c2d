"""What makes a dataset or a model the same as in an earlier run."""

import dataclasses
import dis
import hashlib
import re
from collections.abc import Mapping
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

import riskset as rs
from riskset.compose.wrapping import Wrapped
from riskset.compose.wrapping.fitters import is_lifelines_fitter
from riskset_validation.benchmark.config import Config
from riskset_validation.benchmark.fitting import model_versions
from riskset_validation.benchmark.held_out import outcome_arrays
from riskset_validation.benchmark.learners import Learner
from riskset_validation.benchmark.search import SearchDistribution
from riskset_validation.benchmark.sources import is_authors_own, source_checksums, source_files
from riskset_validation.benchmark.tasks import Task
from riskset_validation.measures import log_likelihood

LITERAL_TYPES = (bool, int, float, str, bytes, tuple, frozenset, type(None))


def dataset_identity(task: Task) -> dict[str, Any]:
    X, test_set = task.X, task.test_set
    levels = [list(X[name].cat.categories) for name in X.select_dtypes("category")]
    cells = pd.util.hash_pandas_object(X, index=False).to_numpy() if X.shape[1] else None
    splits = [test_set.arrays[name] for name in ("fold", "train") if name in test_set.arrays]
    return {
        "predictors": _digest(list(X), levels, task.roles, cells),
        "outcome": _digest(outcome_arrays(task.y), test_set.causes, task.entry, test_set.outcome_arguments),
        "estimand": test_set.estimand,
        "scored causes": test_set.scored,
        "splits": _digest(*splits),
        "horizon": test_set.horizon,
    }


def model_identity(learner: Learner, config: Config) -> dict[str, Any]:
    """An edit need not change a version, so the source of the model's package is part of this."""
    model, tuning = learner.model, config.tuning
    identity: dict[str, Any] = {"class": type(model).__qualname__, "versions": model_versions(learner.packages)}
    identity |= {f"parameter {name}": _text(value) for name, value in model.get_params(deep=False).items()}
    identity |= {"code": _digest(type(model)), "parameters set": ", ".join(sorted(learner.fixed))}
    if learner.search:
        identity["search"] = _text(list(learner.search.items()))
        identity["tuning"] = f"{tuning.metric.name}, {tuning.folds} folds, up to {tuning.candidates} candidates"
        if tuning.metric.name == log_likelihood.NAME:
            identity["floor"] = float(config.floor)
    return identity


def _digest(*values: Any, seen: frozenset[int] = frozenset()) -> str:
    return hashlib.sha256(_text(values, seen).encode(errors="replace")).hexdigest()[:16]


def _text(value: Any, seen: frozenset[int] = frozenset()) -> str:
    """As `repr`, but the same in every process, and with checksums for arrays and code."""
    if id(value) in seen:
        return "..."
    seen |= {id(value)}
    text, digest = partial(_text, seen=seen), partial(_digest, seen=seen)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return hashlib.sha256(value.astype("<f8").tobytes()).hexdigest()[:16]
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{', '.join(map(text, value))}]"
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(text, value)))}}}"
    if isinstance(value, Mapping):
        return f"{{{', '.join(sorted(f'{text(key)}: {text(inner)}' for key, inner in value.items()))}}}"
    if isinstance(value, CodeType):
        return digest(value.co_code, value.co_names, value.co_consts)
    if isinstance(value, FunctionType):
        sources = source_checksums(_authors_modules(value))
        return f"{value.__name__}#{digest(value.__code__, value.__defaults__, _used_by(value), sources)}"
    if isinstance(value, type):
        own = [kind for kind in value.__mro__ if kind.__module__.partition(".")[0] not in ("riskset", "builtins")]
        sources = source_checksums(kind.__module__ for kind in own)
        # A class that no file defines once and for all is known only by its compiled code.
        unfiled = (kind for kind in own if "<locals>" in kind.__qualname__ or not _has_source(kind))
        members = [(name, each) for kind in unfiled for name, each in vars(kind).items() if _is_behaviour(name, each)]
        wrapped = (type(value.estimator), value.estimator, value.encode) if issubclass(value, Wrapped) else None
        return f"{value.__name__}#{digest(sources, members, wrapped)}"
    # An estimator's repr is cut short in scikit-learn, and has no parameters in lifelines.
    if hasattr(value, "get_params"):
        return f"{text(type(value))}({text(value.get_params(deep=False))})"
    if is_lifelines_fitter(value):
        return f"{text(type(value))}({text(vars(value))})"
    if isinstance(value, SearchDistribution):
        return value.description
    if isinstance(value, partial):
        return text((value.func, value.args, value.keywords))
    if isinstance(value, property | staticmethod | classmethod):
        return text(value.fget if isinstance(value, property) else value.__func__)
    if dataclasses.is_dataclass(value):
        return f"{type(value).__name__}({text(vars(value))})" if hasattr(value, "__dict__") else repr(value)
    return repr(value) if isinstance(value, LITERAL_TYPES) else re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _is_behaviour(name: str, member: Any) -> bool:
    kinds = (FunctionType, property, staticmethod, classmethod, rs.Supports, *LITERAL_TYPES)
    return isinstance(member, kinds) and not name.startswith("__")


def _has_source(kind: type) -> bool:
    return bool(source_files(kind.__module__.partition(".")[0]))


def _used_by(function: FunctionType) -> list[Any]:
    """The constants, and the functions and classes of its own module, that a function refers to."""
    return [
        value
        for value in _referents(function)
        if isinstance(value, LITERAL_TYPES)
        or (isinstance(value, FunctionType | type) and value.__module__ == function.__module__)
    ]


def _authors_modules(function: FunctionType) -> list[str]:
    """The author's own top-level packages that a function lies in, refers to or imports."""
    names = [function.__module__]
    for value in _referents(function):
        names.append(value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", ""))
    for code in _codes(function):
        names += [step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"]
    return [package for package in {name.partition(".")[0] for name in names if name} if is_authors_own(package)]


def _referents(function: FunctionType) -> list[Any]:
    """The global and enclosed values that a function names."""
    names = (name for code in _codes(function) for name in code.co_names)
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    return [getattr(value, "py_func", value) for value in values]  # The source of a numba kernel.


def _codes(function: FunctionType) -> list[CodeType]:
    """A function's compiled code, and that of the functions inside it."""
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return codes
