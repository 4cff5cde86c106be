"""Seeded damage to files and to models' archives."""

import io
import json
import os
import zipfile

import numpy as np

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 1))
"""A multiple of the short run's cases."""

_ODD = [
    None,
    True,
    0,
    -1,
    1,
    2,
    7,
    2**31,
    2**63,
    -0.5,
    1e308,
    10**30,
    np.nan,
    "\ud800",
    "",
    "rbf",
    "precomputed",
    [],
    [[]],
    {},
]
_BYTES = [
    b"\0",
    b"\xff\xff\xff\x7f",
    b'"',
    b"\n",
    b"\r",
    b",",
    b":",
    b"-",
    b"9" * 30,
    b"[",
    b"\xc3",
]


def damaged_bytes(data, rng):
    """The bytes with a few changes: overwritten, inserted, repeated, removed or cut short."""
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        at, span = int(rng.integers(len(data) + 1)), int(rng.integers(1, 40))
        odd = _BYTES[rng.integers(len(_BYTES))] if rng.integers(2) else rng.bytes(1)
        match rng.integers(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + span]
            case 2:
                data[at:at] = data[at : at + span] * 3
            case 3:
                data[at:at] = odd
            case _:
                data[at : at + len(odd)] = odd
    return bytes(data)


def members_of(archive):
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tampered(archive, rng):
    """A whole zip file, in which one array or one value of the JSON is another."""
    members = members_of(archive)
    arrays = sorted(members.keys() - {"model.json"})
    if arrays and rng.integers(3):
        name = arrays[rng.integers(len(arrays))]
        np.save(file := io.BytesIO(), _changed_array(np.load(io.BytesIO(members[name])), rng))
        return zipped(members | {name: file.getvalue()})
    document = json.loads(members["model.json"])
    holder, key = (places := list(_places(document)))[rng.integers(len(places))]
    if rng.integers(5):
        holder[key] = _ODD[rng.integers(len(_ODD))]
    else:
        del holder[key]
    return zipped(members | {"model.json": json.dumps(document)})


def _places(node):
    for key in node if isinstance(node, dict) else range(min(len(node), 12)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])


def _changed_array(array, rng):
    array, choice = np.atleast_1d(array), rng.integers(7)
    axis = int(rng.integers(array.ndim))
    if choice == 0:
        return np.concatenate([array] * 9, axis)
    if choice == 1:
        return array.take(range(rng.integers(min(array.shape[axis], 2) + 1)), axis)
    if choice == 2:
        return [array.T, array.ravel(), array[np.newaxis]][rng.integers(3)]
    with np.errstate(all="ignore"):
        if choice == 3 and array.dtype.kind in "fiub":
            return array.astype(["f4", "f2", "i1", "u8", "?", ">f8"][rng.integers(6)])
        odd = {
            "f": [np.nan, np.inf, -np.inf, 0, -1, 1e30],
            "i": [-1, 0, 1, 99, 2**31 - 1, -(2**31)],
        }
        if array.size and array.dtype.kind in odd:
            array.flat[rng.integers(array.size) if choice < 6 else slice(None)] = rng.choice(
                odd[array.dtype.kind]
            )
    return array


def written(write):
    """The bytes that a function writes to a file."""
    write(file := io.BytesIO())
    return file.getvalue()
