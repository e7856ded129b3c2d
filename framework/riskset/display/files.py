"""Writing a file so that a failure leaves the old one whole."""

import os
import uuid
from pathlib import Path

PARTIAL_NAMES = f".{'[0-9a-f]' * 32}.part"


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        Path(path).write_bytes(content)  # A device or a pipe cannot be replaced.
        return
    partial = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Delete what `write_atomically` left in a folder when its process was killed. Nothing may be writing there."""
    for partial in folder.glob(PARTIAL_NAMES):
        partial.unlink(missing_ok=True)
