"""scikit-learn's estimators within a model file. skops stores them without pickle, and builds only trusted types."""

import io
import zipfile
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from riskset.errors import PluginError, listing


def is_estimator(value: Any) -> bool:
    return any(kind.__module__ == "sklearn.base" and kind.__name__ == "BaseEstimator" for kind in type(value).__mro__)


def estimator_to_bytes(estimator: Any, trusted: Sequence[str]) -> bytes:
    """Raises `ValueError`, with the reason, if the estimator could not be loaded again."""
    _refuse_a_cache(estimator)
    skops = _skops()
    content = skops.dumps(estimator)
    if untrusted := sorted(set(skops.get_untrusted_types(data=content)).difference(trusted)):
        raise ValueError(
            f"skops does not trust its {listing(untrusted)}, since a forged file could misuse that. If you load only "
            f"files that you trust, register a subclass of the model with trusted_types = {(*trusted, *untrusted)!r}"
        )
    return content


def estimator_from_bytes(content: bytes, trusted: Sequence[str]) -> Any:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        entries = archive.infolist()
        is_compressed = any(entry.compress_type != zipfile.ZIP_STORED for entry in entries)
        if is_compressed or sum(entry.file_size for entry in entries) > len(content):
            raise ValueError("an estimator is compressed, which riskset never does")
    estimator = _skops().loads(content, trusted=list(trusted))
    _refuse_a_cache(estimator)
    return estimator


def _refuse_a_cache(estimator: Any) -> None:
    for name, value in estimator.get_params().items():
        if name.rpartition("__")[2] == "memory" and value is not None:
            raise ValueError(f"its {name} names a folder, from which a refit would load pickles. Set that to None")


def _skops() -> Any:
    if find_spec("skops") is None:
        raise PluginError(
            "A model file with a scikit-learn estimator in it needs skops. In a clone of riskset, run: "
            "pip install '.[scikit-learn]'"
        )
    import skops.io

    return skops.io
