"""What makes a dataset or a model the same as in an earlier run."""

import dataclasses
import hashlib
import re
from collections.abc import Mapping
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd

import riskset as rs
from riskset_validation.benchmark.config import Config
from riskset_validation.benchmark.contestants import Contestant
from riskset_validation.benchmark.exams import outcome_arrays
from riskset_validation.benchmark.fitting import model_versions
from riskset_validation.benchmark.tasks import Task

PLAIN = (bool, int, float, str, bytes, tuple, frozenset, type(None))


def dataset_identity(task: Task) -> dict[str, Any]:
    X, exam = task.X, task.exam
    levels = [list(X[name].cat.categories) for name in X.select_dtypes("category")]
    cells = pd.util.hash_pandas_object(X, index=False).to_numpy() if X.shape[1] else None
    tested = {name: values for name, values in exam.arrays.items() if name not in ("fold", "truth")}
    return {
        "predictors": _digest(list(X), levels, task.roles, cells),
        "outcome": _digest(outcome_arrays(task.y), exam.causes, task.entry, tested),
        "estimand": exam.estimand,
        "scored causes": exam.scored,
        "splits": _digest(exam.arrays["fold"]),
        "horizon": exam.horizon,
    }


def model_identity(contestant: Contestant, config: Config) -> dict[str, Any]:
    """A model from a file or a notebook has no version, so the code of its class is part of this."""
    model, tuning = contestant.model, config.tuning
    identity = {"class": type(model).__qualname__, "versions": model_versions(contestant.packages)}
    identity |= {f"parameter {name}": _text(value) for name, value in model.get_params(deep=False).items()}
    identity |= {"code": _digest(type(model)), "parameters set": ", ".join(sorted(contestant.fixed))}
    if contestant.search:
        identity["search"] = _text(list(contestant.search.items()))
        identity["tuning"] = f"{tuning.metric.name}, {tuning.folds} folds, up to {tuning.candidates} candidates"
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
        return f"{value.__name__}#{digest(value.__code__, value.__defaults__, _used_by(value))}"
    if isinstance(value, type):
        own = [kind for kind in value.__mro__ if kind.__module__.partition(".")[0] not in ("riskset", "builtins")]
        members = [(name, member) for kind in own for name, member in vars(kind).items() if _is_behaviour(name, member)]
        return f"{value.__name__}#{digest(members)}"
    if isinstance(value, rs.Model):
        return f"{text(type(value))}({text(value.get_params(deep=False))})"
    if isinstance(value, partial):
        return text((value.func, value.args, value.keywords))
    if isinstance(value, property | staticmethod | classmethod):
        return text(value.fget if isinstance(value, property) else value.__func__)
    if dataclasses.is_dataclass(value):
        return f"{type(value).__name__}({text(vars(value))})" if hasattr(value, "__dict__") else repr(value)
    return repr(value) if isinstance(value, PLAIN) else re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _is_behaviour(name: str, member: Any) -> bool:
    kinds = (FunctionType, property, staticmethod, classmethod, rs.Supports, *PLAIN)
    return isinstance(member, kinds) and not name.startswith("__")


def _used_by(function: FunctionType) -> list[Any]:
    """The constants, and the functions and classes of its own module, that a function refers to."""
    codes, values = [function.__code__], []
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        values += [function.__globals__[name] for name in code.co_names if name in function.__globals__]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    values = [getattr(value, "py_func", value) for value in values]  # The source of a numba kernel.
    return [
        value
        for value in values
        if isinstance(value, PLAIN)
        or (isinstance(value, FunctionType | type) and value.__module__ == function.__module__)
    ]
