"""The results folder. Each file appears whole or not at all, and none holds a pickle.

benchmark.json                       the format's version, the configuration, and what each name stands for
exams/DATASET.npz                    the test set: its outcomes and the splits
fits/DATASET/MODEL/REPEAT-FOLD.npz   one fit's predictions, or its failure

These names, and the keys inside the files, are part of the format. Changing one needs a new `FORMAT`.
Format 1 is format 2 without the user's own splits, and without the settings reference, digits and floor.
"""

import hashlib
import io
import json
import os
import re
import sys
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Array, listing
from riskset.display.files import remove_partial_files, write_atomically
from riskset_validation.benchmark.fitting import Fit
from riskset_validation.benchmark.held_out import Split, TestSet

FORMAT = 2
MANIFEST = "benchmark.json"
OWN_NAMES = ("exams", "fits", "results.csv", "fits.csv", "comparisons.csv", "report.html")
DAMAGE = (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile)
CHECKSUMS = ("code", "predictors", "outcome", "splits")


class Store:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Make the folder, and keep a second run out of it. The system lifts the lock when a run is killed.

        The half-written files of such a run are removed.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (self.folder / MANIFEST).exists() and (taken := [n for n in OWN_NAMES if (self.folder / n).exists()]):
            raise rs.DataError(
                f"{self.folder} holds {listing(taken)} but no {MANIFEST}, so they are not this benchmark's to "
                "overwrite. Choose another folder."
            )
        with (self.folder / ".lock").open("a") as file:
            try:
                _lock(file.fileno())
            except (BlockingIOError, PermissionError):
                raise rs.DataError(f"Another benchmark is running in {self.folder}. Wait for it to end.") from None
            for folder in (self.folder, self.folder / "exams", *self.folder.glob("fits/*/*")):
                remove_partial_files(folder)
            yield

    def manifest(self) -> dict[str, Any]:
        path = self.folder / MANIFEST
        try:
            manifest = json.loads(path.read_bytes())
            if manifest["format"] in range(1, FORMAT + 1):
                return {key: manifest[key] for key in ("format", "current", "identities", "versions")}
        except FileNotFoundError:
            raise rs.DataError(f"{self.folder} holds no benchmark: it has no {MANIFEST}.") from None
        except DAMAGE as error:
            raise rs.DataError(f"{path} is damaged ({error!r}). Restore it, or choose another folder.") from None
        raise rs.DataError(
            f"{self.folder} has results of format {manifest['format']}, and this riskset reads up to {FORMAT}. "
            "Upgrade riskset, or choose another folder."
        )

    def record_run(
        self, current: Mapping[str, Any], identities: Mapping[str, Any], versions: Mapping[str, str]
    ) -> None:
        """Record this run, unless a name that it uses stands for something else in the stored results."""
        old = self.manifest() if (self.folder / MANIFEST).exists() else {"identities": {}, "versions": {}}
        new = json.loads(json.dumps(identities))
        changes = [
            f"In {name}, {change}."
            for name, identity in new.items()
            for change in _changes(old["identities"].get(name, identity), identity)
        ]
        if changes:
            more = " There are more changes." if len(changes) > 4 else ""
            raise rs.DataError(
                f"The results in {self.folder} come from a different benchmark, and were left as they are. "
                f"{' '.join(changes[:4])}{more} "
                "Choose another folder, or give a changed model or dataset a new label."
            )
        used = dict(old["versions"])
        for package, version in versions.items():
            used[package] = list(dict.fromkeys([*used.get(package, []), version]))
        manifest = {"format": FORMAT, "current": current, "identities": old["identities"] | new, "versions": used}
        write_atomically(self.folder / MANIFEST, json.dumps(manifest, indent=1).encode())

    def save_test_set(self, test_set: TestSet) -> None:
        _write(self._test_set_path(test_set.label), test_set.metadata(), test_set.arrays)

    def test_set(self, label: str) -> TestSet:
        try:
            metadata, arrays = _read(self._test_set_path(label))
            return TestSet(**metadata, arrays=arrays)
        except (*DAMAGE, FileNotFoundError) as error:
            raise rs.DataError(
                f"{self._test_set_path(label)} cannot be read ({error}). Run the benchmark again."
            ) from None

    def save_fit(self, dataset: str, model: str, split: Split, fit: Fit) -> None:
        values = {field.name: getattr(fit, field.name) for field in fields(fit)}
        arrays = {name: values.pop(name) for name in ("risk", "curves") if values[name] is not None}
        _write(self._fit_path(dataset, model, split), values, arrays)

    def fit(self, dataset: str, model: str, split: Split) -> Fit | None:
        """The stored fit, or None if it has yet to be made."""
        path = self._fit_path(dataset, model, split)
        try:
            values, arrays = _read(path)
            return Fit(**values, **arrays)  # type: ignore[arg-type]
        except FileNotFoundError:
            return None
        except DAMAGE as error:
            warnings.warn(f"{path} is damaged ({error}), so that fit counts as not yet made.", rs.DataWarning, 1)
            return None

    def _test_set_path(self, label: str) -> Path:
        return self.folder / "exams" / f"{file_name(label)}.npz"

    def _fit_path(self, dataset: str, model: str, split: Split) -> Path:
        return self.folder / "fits" / file_name(dataset) / file_name(model) / f"{split[0]}-{split[1]}.npz"


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [
        f"the {key} changed" if key in CHECKSUMS else f"{key} was {old.get(key)} and is now {new.get(key)}"
        for key in {**old, **new}
        if old.get(key) != new.get(key)
    ]


def file_name(label: str) -> str:
    """Safe on every file system, whatever the label."""
    return (
        f"{re.sub('[^a-z0-9]+', '-', label.lower())[:30].strip('-')}_{hashlib.sha256(label.encode()).hexdigest()[:8]}"
    )


def _write(path: Path, values: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    content = io.BytesIO()
    np.savez(content, json=np.frombuffer(json.dumps(values).encode(), np.uint8), **arrays)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content.getvalue())


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("json").tobytes()), arrays
