"""NumPy's .npy and .npz files. Nothing in them is ever unpickled."""

import math
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import IO
from zipfile import BadZipFile, ZipFile

from numpy.lib import format as npy

from ....core.errors import InputError
from ....core.parameters import Array
from ...limits import validate_size


def read_numpy_file(path: Path) -> Array | dict[str, Array]:
    """Return the array of an .npy file, or the arrays of an .npz file by name."""
    try:
        return _read_npy(path) if path.suffix.lower() == ".npy" else _read_npz(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, EOFError, SyntaxError, TokenError, BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is truncated, or not a {path.suffix} file: {error}") from None


def _read_npy(path: Path) -> Array:
    with path.open("rb") as file:
        validate_size(_read_declared_size(file, "the array"), "the array")
        file.seek(0)
        return npy.read_array(file)


def _read_npz(path: Path) -> dict[str, Array]:
    with ZipFile(path) as archive:
        members = {member.removesuffix(".npy"): member for member in archive.namelist()}
        size = sum(_read_declared_size(archive.open(members[name]), repr(name)) for name in members)
        validate_size(size, "the archive")
        return {name: npy.read_array(archive.open(member)) for name, member in members.items()}


def _read_declared_size(file: IO[bytes], label: str) -> int:
    """Return the number of values in an array's header, which can far exceed the file's size."""
    is_version_1 = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(
            f"{label} holds pickled Python objects, which are never loaded because they can run "
            "code. Save arrays of numbers, with np.savez for several."
        )
    if dtype.kind not in "biuf":
        raise InputError(f"{label} must hold real numbers, not values of type {dtype}")
    return math.prod(shape)
