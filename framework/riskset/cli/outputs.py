"""The files that commands write, and what they may replace."""

import os
import sys
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import click

from riskset.display.page import OPENING

OUTPUT = click.Path(dir_okay=False, writable=True, allow_dash=True, path_type=Path)

force_option = click.option("--force", is_flag=True, help="Let an output replace a file of another kind.")


@dataclass(frozen=True)
class Kind:
    """A kind of output. Running a command again replaces its earlier output, but no other file.

    Attributes:
        recognise: Tells whether an existing file is of this kind.
        can_print: Whether "-" sends it to standard output.
    """

    description: str
    recognise: Callable[[Path], bool]
    can_print: bool = False


def _is_model(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "model.json" in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


def _starts_with(opening: str) -> Callable[[Path], bool]:
    def recognise(path: Path) -> bool:
        with path.open("rb") as file:
            return b"".join(file.read(1_000).split()).startswith(b"".join(opening.encode().split()))

    return recognise


MODEL = Kind("a model file", _is_model)
PAGE = Kind("a report of riskset's", _starts_with(OPENING))


def json_kind(description: str, first_key: str) -> Kind:
    return Kind(description, _starts_with(f'{{"{first_key}":'), can_print=True)


def check_outputs(outputs: dict[str, tuple[Path | None, Kind]], inputs: Sequence[str | None], force: bool) -> None:
    """Before any work is done, refuse an output that cannot be written or that would destroy other data.

    Args:
        outputs: The path and kind of each, by its option.
        inputs: Paths, or "-" for standard input. Not even `force` replaces these.
    """
    taken = [_identity(Path(path)) for path in inputs if path and path != "-"]
    taken.append(_identity_of_stream(sys.stdout))
    if "-" in inputs:
        taken.append(_identity_of_stream(sys.stdin))
    for option, (path, kind) in outputs.items():
        if path is None or (str(path) == "-" and kind.can_print):
            continue
        if objection := _objection(path, kind, taken, force):
            raise click.BadParameter(objection, param_hint=option)
        taken.append(_identity(path))


def _objection(path: Path, kind: Kind, taken: Sequence[Any], force: bool) -> str:
    if str(path) == "-":
        return f"Standard output carries the summary, so it cannot also take {kind.description}. Name a file."
    if not path.parent.is_dir():
        return f"The folder {path.parent} does not exist."
    if path.exists() and not path.is_file():
        return ""  # A device or a pipe, such as /dev/null, holds nothing to lose.
    if _identity(path) in taken:
        return f"{path} is also an input or another output, and would be lost."
    if path.exists() and path.stat().st_size > 0 and not force and not kind.recognise(path):
        return f"{path} exists and is not {kind.description}, so it would be lost. Pass --force to replace it."
    return ""


def _identity(path: Path) -> Any:
    """What is the same for all the names of one file."""
    if not path.exists():
        return path.resolve()
    status = path.stat()
    return status.st_dev, status.st_ino


def _identity_of_stream(stream: IO[Any]) -> Any:
    """The same for the file that a standard stream is redirected from or to."""
    try:
        status = os.fstat(stream.fileno())
    except (OSError, ValueError):  # The stream is not a file of the system's.
        return None
    return status.st_dev, status.st_ino
