"""The file itself: safetensors, with one metadata entry that holds JSON and a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from covering_core.support.arrays import Array
from covering_core.support.atomic import replacing
from covering_core.support.errors import ModelFileError

FORMAT_VERSION = 3
_KEY = "covering"


def write(path: Path, content: Any, arrays: dict[str, Array]) -> None:
    """Write JSON content and its arrays, atomically."""
    header = {"format": FORMAT_VERSION, "sha256": _checksum(content, arrays), "model": content}
    payload = safetensors.numpy.save(arrays, {_KEY: json.dumps(header, separators=(",", ":"))})
    with replacing(path) as stream:
        stream.write(payload)


def read(path: Path) -> tuple[Any, dict[str, Array], int]:
    """The content, arrays and format of an undamaged file in a known format."""
    path.open("rb").close()  # for the system's own error if it is missing or a folder
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            if header["format"] not in range(1, FORMAT_VERSION + 1):
                raise ModelFileError(
                    f"{path} has model format {header['format']}, and this covering reads formats "
                    f"up to {FORMAT_VERSION}; upgrade covering"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        intact = header["sha256"] == _checksum(header["model"], arrays)
    except ModelFileError:
        raise
    except Exception as error:
        raise ModelFileError(
            f"{path} is not a covering model, or is truncated or damaged ({error})"
        ) from error
    if not intact:
        raise ModelFileError(f"{path} is damaged: its checksum does not match; restore or refit it")
    return header["model"], arrays, int(header["format"])


def _checksum(content: Any, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(json.dumps(content, separators=(",", ":"), sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
