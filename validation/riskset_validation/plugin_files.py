"""A Python file as a plugin, with nothing installed."""

import ast
import contextlib
import os
import re
import sys
import traceback
from importlib.metadata import packages_distributions
from pathlib import Path
from types import ModuleType

import riskset as rs
from riskset.models.hook_methods import CURVE_METHODS, writes
from riskset.plugin.registry import Origin, registry


def load_plugin_file(path: str | os.PathLike[str]) -> list[rs.ModelSpec]:
    """Run the file, and return its models: those that it registers, or else the model classes that it defines."""
    path, known = Path(path), registry()
    known.forget(str(path))
    before, failures = rs.registered_models(), len(known.failures)
    module = _run(path)
    if any(
        hasattr(value, "riskset_impl") or (name.startswith("riskset_") and callable(value))
        for name, value in vars(module).items()
    ):
        known.add(module, Origin(str(path), path.name))
    for kind in known.kinds:
        known.entries(kind)
    for failure in known.failures[failures:]:
        if failure.origin.plugin == str(path):
            raise rs.PluginError(f"{path}: {failure.error}")
    if specs := [spec for name, spec in rs.registered_models().items() if before.get(name) is not spec]:
        return specs
    classes = [kind for kind in vars(module).values() if isinstance(kind, type) and kind.__module__ == module.__name__]
    if not (models := [kind for kind in classes if issubclass(kind, rs.Model) and not _is_only_a_base(kind)]):
        raise rs.PluginError(f"{path} neither registers nor defines a model.")
    return [rs.register(rs.ModelSpec(kind.__name__, kind)) for kind in models]


def packages_imported_by(path: str) -> list[str]:
    """The installed packages that a Python file imports, also inside its functions."""
    modules: list[str] = []
    for node in ast.walk(ast.parse(Path(path).read_bytes())):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules.append(node.module)
    installed = packages_distributions()
    return [package for module in modules for package in installed.get(module.partition(".")[0], ())]


def _is_only_a_base(kind: type[rs.Model]) -> bool:
    """Whether the class has subclasses, and leaves its fit or its curves to them."""
    is_complete = writes(kind, "_fit") and any(writes(kind, method) for method in CURVE_METHODS)
    return bool(kind.__subclasses__()) and not is_complete


def _run(path: Path) -> ModuleType:
    import cloudpickle

    source, name = path.read_bytes(), f"riskset_file_{re.sub(r'[^0-9A-Za-z]', '_', path.stem)}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    cloudpickle.register_pickle_by_value(module)  # Workers cannot import it.
    sys.path.append(str(path.resolve().parent))
    try:
        with contextlib.redirect_stdout(sys.stderr):
            exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_globals is vars(module)]
        raise rs.PluginError(
            f"{path}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"
        ) from None
    return module
