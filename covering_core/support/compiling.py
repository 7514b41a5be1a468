"""The one way in which kernels are compiled and cached.

Two things here rest on names that numba keeps private, so pyproject.toml caps its version:
``_nrt``, and the cache. Numba's public ``cache=True`` imports the whole compiler and SciPy's BLAS
before it loads anything, which is a third of a command's time. It also goes stale when a callee
in another file changes, or when its index is written and its data is not.
"""

import contextlib
import functools
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event, serialize

from covering_core.support.atomic import replacing
from covering_core.support.messages import notice

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _package_digest(root: Path) -> bytes:
    sources = [Path(__file__), *(sorted(root.rglob("*.py")) if root.is_dir() else [])]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sources)).digest()


def _sources_digest(function: Callable[..., Any]) -> bytes:
    """A digest of the function's whole package, which holds its callees and its constants."""
    root = Path(function.__code__.co_filename)
    while root.with_name("__init__.py").exists():
        root = root.parent
    return _package_digest(root)


class _CodeFiles:
    """A file for each signature, sealed by a digest of its content and of the sources.

    There is no index that could disagree with a file, and a broken seal is only a cache miss.
    """

    def __init__(self, stem: Path, version: bytes) -> None:
        self._stem, self._version = stem, version

    def _path(self, key: Any) -> Path:
        signature, processor, _ = key
        name = hashlib.sha256(repr((signature, processor)).encode()).hexdigest()[:16]
        return Path(f"{self._stem}.{name}.nbc")

    def _seal(self, key: Any, code: bytes) -> bytes:
        return hashlib.sha256(self._version + repr(key).encode() + code).digest()

    def load(self, key: Any) -> Any:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        seal, code = content[:32], content[32:]
        return pickle.loads(code) if seal == self._seal(key, code) else None

    def save(self, key: Any, compiled: Any) -> None:
        code = serialize.dumps(compiled)
        with replacing(self._path(key)) as stream:
            stream.write(self._seal(key, code) + code)

    def flush(self) -> None:
        """Numba calls this to forget stale code, of which the seals leave none."""


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        own_file = self._impl.locator.get_source_stamp()
        version = repr((numba.__version__, own_file, _sources_digest(function))).encode()
        self._cache_file = _CodeFiles(Path(self.cache_path, self._impl.filename_base), version)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Code that never allocates needs none of what numba would import first.
        return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk must not fail the call
            super().save_overload(signature, compiled)


def kernel(*, inline: bool = False) -> Callable[[Function], Function]:
    """Compile a function with numba on first use: serial, free of the GIL, cached on disk.

    A kernel cannot allocate: its caller passes every array. That spares the reference counting
    which otherwise dominates calls between kernels. ``inline`` marks a helper that only other
    kernels of the same package call.
    """

    def compile_lazily(function: Function) -> Function:
        dispatcher = numba.njit(
            function,
            nogil=True,
            error_model="numpy",
            forceinline=inline,
            no_cpython_wrapper=inline,
            no_cfunc_wrapper=True,
            _nrt=False,
        )
        if not inline:
            # With no writable cache folder numba raises; compiling in each process still works.
            with contextlib.suppress(RuntimeError):
                dispatcher._cache = _KernelCache(function)
        return cast(Function, dispatcher)

    return compile_lazily


class _FirstRunNotice(event.Listener):  # type: ignore[misc]
    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].targetoptions.get("_nrt") is False:
            self.told = True
            notice("Compiling kernels for this machine; later runs reuse them.")

    def on_end(self, ended: Any) -> None:
        """Only the start is news."""


event.register("numba:compile", _FirstRunNotice())
