"""The zip file: its version, its checksum and its limits."""

import copy
import hashlib
import io
import json
import os
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from riskset.display.files import write_atomically
from riskset.errors import DataError, NotFittedError, PluginError
from riskset.io.model_files.format_1 import lift
from riskset.io.model_files.packing import OWN_PACKAGES, Packer, UnsavableError
from riskset.io.model_files.unpacking import Unpacker
from riskset.models.base import Model
from riskset.numerics.arrays import Array

FORMAT = "riskset-model"
VERSION = 2
MAX_UNPACKED = 2**31
MAX_JSON = 2**27
# riskset does not compress. A file that was zipped again shrinks by far less than this.
MAX_COMPRESSION = 200


def save(model: Model, path: str | os.PathLike[str], *, intervals: bool = False) -> None:
    """Write a fitted model to a file. If that fails, a file already there stays whole.

    Args:
        intervals: Also keep what `level=` needs for curves of Cox and Fine-Gray models. Patients' predictors can be
            worked out from it, so by default it is left out.
    """
    if not isinstance(model, Model):
        raise DataError(f"rs.save takes a fitted model first and a path second, but got {type(model).__name__} first.")
    if not model.__sklearn_is_fitted__():
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet, so there is nothing to save.")
    if not intervals:
        model = copy.copy(model)
        model._drop_patients()
    packer = Packer()
    document = {"format": FORMAT, "version": VERSION, "model": packer.pack(model, "")}
    if not packer.packages <= OWN_PACKAGES:
        _refuse_what_would_not_load(document["model"], packer.arrays, type(model).__name__)
    entries = {"model.json": json.dumps(document, allow_nan=False).encode()}
    for name, array in packer.arrays.items():
        np.save(buffer := io.BytesIO(), np.ascontiguousarray(array).reshape(array.shape), allow_pickle=False)
        entries[name] = buffer.getvalue()
    _check_size({name: len(content) for name, content in entries.items()}, "The model")
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in (entries | {"sha256": _digest(entries)}).items():
            archive.writestr(zipfile.ZipInfo(name), content)
    write_atomically(path, packed.getvalue())


def _refuse_what_would_not_load(packed: Any, arrays: Mapping[str, Array], name: str) -> None:
    """Try a plugin's state now, while the fit can still be rescued."""
    try:
        Unpacker({key: array.copy() for key, array in arrays.items()}).unpack(packed)
    except Exception as error:  # Whatever the plugin's own methods raise.
        raise UnsavableError(
            f"A file of this {name} could not be loaded again, so none was written. Its dataclasses must stand "
            f"at the top of a module, and _set_state must rebuild all of its fit. {type(error).__name__}: {error}"
        ) from error


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. Its plugin must be registered."""
    with open(path, "rb") as file:
        try:
            return _read(file, str(path))
        except (DataError, PluginError):
            raise
        except Exception as error:  # Whatever a damaged file trips over.
            raise DataError(
                f"{path} is damaged, or is no riskset model file: {type(error).__name__}: {error}"
            ) from None


def _read(file: IO[bytes], path: str) -> Model:
    with zipfile.ZipFile(file) as archive:
        _check_size({f"{i}{entry.filename}": entry.file_size for i, entry in enumerate(archive.infolist())}, path)
        if sum(entry.file_size for entry in archive.infolist()) > MAX_COMPRESSION * os.fstat(file.fileno()).st_size:
            raise ValueError(f"it unpacks to more than {MAX_COMPRESSION} times its size")
        entries = {entry.filename: _read_entry(archive, entry) for entry in archive.infolist()}
    document = json.loads(entries["model.json"])
    if document["format"] != FORMAT or not isinstance(document["version"], int) or document["version"] < 1:
        raise ValueError("its format is unknown")
    if document["version"] > VERSION:
        raise DataError(
            f"{path} has format version {document['version']}, and is newer than this riskset, which reads up to "
            f"version {VERSION}. Upgrade riskset."
        )
    if entries.pop("sha256") != _digest(entries):
        raise DataError(f"{path} was altered after it was saved: its checksum does not match.")
    arrays = {name: _read_array(entries.pop(name)) for name in list(entries) if name.startswith("arrays/")}
    packed = lift(document["model"], arrays) if document["version"] == 1 else document["model"]
    model = Unpacker(arrays).unpack(packed)
    if not isinstance(model, Model) or not model.__sklearn_is_fitted__():
        raise ValueError("it holds no fitted model")
    return model


def _read_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """At most the declared size. zipfile keeps to that while unpacking deflate, but not bzip2 or LZMA."""
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{entry.filename} is compressed in a way that riskset never uses")
    with archive.open(entry) as stream:
        return stream.read(entry.file_size)


def _read_array(content: bytes) -> Array:
    """Unlike `np.load`, this allocates nothing on the word of the header."""
    np.lib.format.read_magic(stream := io.BytesIO(content))
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    if fortran_order or dtype.hasobject or dtype.itemsize == 0:
        raise ValueError("an array has a layout that riskset never writes")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape).copy()


def _digest(entries: Mapping[str, bytes]) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(entries):
        digest.update(f"{name}:{len(entries[name])}:".encode())
        digest.update(entries[name])
    return digest.hexdigest().encode()


def _check_size(sizes: Mapping[str, int], what: str) -> None:
    text = sum(size for name, size in sizes.items() if name.endswith(".json"))
    if sum(sizes.values()) > MAX_UNPACKED or text > MAX_JSON:
        raise DataError(
            f"{what} unpacks to {sum(sizes.values()):,} bytes, {text:,} of them JSON. The limits are "
            f"{MAX_UNPACKED:,} and {MAX_JSON:,}."
        )
