"""Checksums of the source files behind a model, by which an edit between two runs is noticed."""

import ast
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterable
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

RISKSET_PACKAGES = ("riskset", "riskset_plugins", "riskset_validation")


def source_checksums(modules: Iterable[str]) -> list[str]:
    """A checksum of each Python file of these modules' packages, and of the author's other packages that they import.

    A module outside any package counts as a package of one file. Imports are followed through the author's own
    files, but neither into nor out of riskset and installed libraries. Paths play no part, so a project can move.
    """
    packages = list(dict.fromkeys(module.partition(".")[0] for module in modules))
    checksums = []
    for package in packages:  # The list grows as imports are found.
        is_own = is_authors_own(package)
        for file in source_files(package):
            source = file.read_bytes()
            checksums.append(hashlib.sha256(source).hexdigest())
            if is_own:
                packages += [name for name in _imports(source) if name not in packages and is_authors_own(name)]
    return sorted(checksums)


def source_files(package: str) -> list[Path]:
    """The Python files of a top-level package or module; none for a notebook or the running script."""
    files = (file for place in _places(package) for file in (place.rglob("*.py") if place.is_dir() else [place]))
    return [file for file in files if file.suffix == ".py" and file.is_file()]


def is_authors_own(package: str) -> bool:
    """Whether a top-level package is neither riskset, nor part of Python, nor an installed library."""
    if package in RISKSET_PACKAGES or package in sys.stdlib_module_names:
        return False
    libraries = [sysconfig.get_path("purelib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(not any(place.is_relative_to(folder) for folder in libraries) for place in _places(package))


def _places(package: str) -> list[Path]:
    """The folders of a package, or the file of a module. Nothing is imported."""
    if package == "__main__":
        return []
    if module := sys.modules.get(package):
        folders, file = getattr(module, "__path__", None), getattr(module, "__file__", None)
    elif spec := find_spec(package):
        folders, file = spec.submodule_search_locations, spec.origin
    else:
        return []
    return [Path(place) for place in folders or [file] if place]


@lru_cache(maxsize=4096)
def _imports(source: bytes) -> frozenset[str]:
    """The top-level packages that a file imports anywhere, also inside its functions."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # Such a file cannot run, so it imports nothing.
        return frozenset()
    modules = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
            modules.append(node.module)
    return frozenset(module.partition(".")[0] for module in modules)
