"""The archive: a zip file that holds `model.json`, and `arrays/<number>.npy` for each array."""

import json
import math
import os
import zipfile
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np

from core.archives.values import Decoder, encode
from core.base.errors import CoreError, FormatError, TooLargeError
from core.base.estimator import Estimator
from core.numerics.arrays import Array

File: TypeAlias = str | os.PathLike[str] | IO[bytes]

FORMAT = 1
"""The version of the archive's layout. Each estimator in it has a format number of its own."""


class Archive(NamedTuple):
    """What an archive holds."""

    model: Any
    about: Any
    """Whatever its writer recorded of the model."""
    estimators: list[Estimator]
    """The model, and every estimator inside it."""


def save(model: Estimator, file: File, about: Any = None) -> None:
    """Write a model to a path or a binary file, with no pickle. `about` is any JSON value."""
    arrays: list[Array] = []
    document = json.dumps({"format": FORMAT, "about": about, "model": encode(model, arrays)})
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), document)
        for number, array in enumerate(arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(file: File) -> Any:
    """The model in an archive that `save` wrote or that a server exported."""
    return read(file).model


def read(file: File, most_bytes: float = math.inf) -> Archive:
    """Open an archive that may inflate to `most_bytes`, or raise `FormatError`."""
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise FormatError(
            "This is not a model's archive, which is a zip file of JSON and arrays, or it is cut "
            "short. A pickle or joblib file is never opened."
        ) from None
    with archive:
        if (size := sum(member.file_size for member in archive.infolist())) > most_bytes:
            raise TooLargeError(f"The archive inflates to {size / 2**20:,.0f} MB.")
        try:
            return _contents(archive)
        except (FormatError, MemoryError):
            raise
        except Exception as error:  # a state that was tampered with can fail in any way
            cause = error if isinstance(error, CoreError) else f"{type(error).__name__}: {error}"
            raise FormatError(f"The archive is damaged. {str(cause)[:300]}") from error


def _contents(archive: zipfile.ZipFile) -> Archive:
    unread = {member.filename: member for member in archive.infolist()}
    if "model.json" not in unread:
        raise FormatError("This zip file is not a model's archive: it has no model.json.")
    document = json.loads(archive.read("model.json"))
    if document["format"] > FORMAT:
        raise FormatError(
            f"The archive is in format {document['format']}, and this release reads up to format "
            f"{FORMAT}: upgrade fitserve."
        )

    def array(number: int) -> Array:
        # Each is read once, so that a small archive cannot stand for a huge model.
        with archive.open(unread.pop(f"arrays/{number:d}.npy")) as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    decoder = Decoder(array)
    if not isinstance(model := decoder.decode(document["model"]), Estimator):
        raise FormatError("The archive holds no estimator.")
    return Archive(model, document.get("about"), decoder.estimators)
