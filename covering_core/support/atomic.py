"""Writing a file whole or not at all."""

import contextlib
import os
import re
import shutil
import signal
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_MOST_LINKS = 40
_scratch: dict[Path, int] = {}
"""What must not outlive its process, and that process: a forked child inherits this."""


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes replace ``path`` if the block ends well, and only then.

    A pipe, a device or an open descriptor such as /dev/stdout is written to as it stands.
    """
    try:
        descriptor = _descriptor_of(path)
        if descriptor is not None or (path.exists() and not path.is_file()):
            device = path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")
            with device:
                yield device
            return
        target = path.resolve()
        with scratch_beside(target) as draft:
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
    except OSError as error:
        if error.errno and (error.filename is None or ".covering-" in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextlib.contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A free name for a file or a folder, which is removed at the end or on SIGTERM.

    A signal that the program handles or ignores is left to it.
    """
    scratch = path.with_name(f".covering-{uuid.uuid4().hex}.tmp")
    on_main_thread = threading.current_thread() is threading.main_thread()
    caught = [n for n in _ENDINGS if on_main_thread and signal.getsignal(n) == signal.SIG_DFL]
    try:
        _scratch[scratch] = os.getpid()
        for number in caught:
            signal.signal(number, _clean_and_end)
        yield scratch
    finally:
        _remove(scratch)
        del _scratch[scratch]
        for number in caught:
            signal.signal(number, signal.SIG_DFL)


def _clean_and_end(number: int, frame: object) -> None:
    for scratch, owner in list(_scratch.items()):
        if owner == os.getpid():
            _remove(scratch)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process is not ended by its own signal


def _remove(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    with contextlib.suppress(OSError):
        scratch.unlink()


def _descriptor_of(path: Path) -> int | None:
    """The open descriptor that a path stands for. Opening it again would empty its file."""
    own = rf"(?:/dev|/proc/{os.getpid()}(?:/task/\d+)?)/fd/(\d+)"
    for _ in range(_MOST_LINKS):
        if found := re.fullmatch(own, str(path.parent.resolve() / path.name)):
            return int(found[1])
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None
