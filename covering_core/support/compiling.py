"""The one way in which kernels are compiled and cached.

Two things here rest on names that numba keeps private, so pyproject.toml caps its version:
``_nrt``, and the cache. Numba's public ``cache=True`` imports the whole compiler and SciPy's BLAS
before it loads anything, which is a third of a command's time. It also goes stale when a callee
in another file changes, or when its index is written and its data is not; and it reads no folder
that it cannot write to.
"""

import contextlib
import functools
import hashlib
import inspect
import itertools
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, compiler, event, serialize
from numba.misc.appdirs import AppDirs

from covering_core.support.atomic import replacing
from covering_core.support.messages import notice

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def _sources(folder: Traversable) -> Iterator[bytes]:
    for each in sorted(folder.iterdir(), key=lambda each: each.name):
        if each.is_dir() and each.name != "__pycache__":
            yield from _sources(each)
        elif each.name.endswith((".py", ".pyc")):
            yield each.read_bytes()


@functools.cache
def _package_digest(package: str) -> bytes:
    return hashlib.sha256(b"".join(_sources(resources.files(package)))).digest()


def _sources_digest(function: Callable[..., Any]) -> bytes | None:
    """Of the function's whole package, which holds its callees and constants; None if unknown."""
    with contextlib.suppress(OSError, TypeError, KeyError):
        if getattr(sys, "frozen", False):
            return repr(Path(sys.executable).stat()[6:9:2]).encode()  # its size and its time
        for name in itertools.accumulate(function.__module__.split("."), "{}.{}".format):
            module = sys.modules[name]
            if getattr(module, "__file__", None) and hasattr(module, "__path__"):
                return _package_digest(name)
        return hashlib.sha256(inspect.getsource(module).encode()).digest()
    return None


class _KernelCache(caching.NullCache):  # type: ignore[misc]
    """A file for each signature and processor, sealed by a digest of its content and the sources.

    There is no index that could disagree with a file, and a broken seal is only a cache miss.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @functools.cached_property
    def folders(self) -> list[Path]:
        """All are read, and the first that can be written to gets new code."""
        source, module = Path(self._function.__code__.co_filename), self._function.__module__
        if not self._digest or self._function.__closure__:
            return []
        if numba.config.CACHE_DIR:
            return [Path(numba.config.CACHE_DIR, module)]
        own = [source.with_name("__pycache__")] * source.is_file()
        return [*own, Path(AppDirs("numba", False).user_cache_dir, module)]

    @functools.cached_property
    def _digest(self) -> bytes | None:
        return _sources_digest(self._function)

    def _file(self, signature: Any, context: Any) -> tuple[str, bytes]:
        """Its name, and what its seal covers besides the code."""
        function, processor = self._function, context.codegen().magic_tuple()
        place = function.__module__, function.__code__.co_firstlineno, sys.implementation.cache_tag
        key = hashlib.sha256(repr((place, signature, processor)).encode()).hexdigest()
        version = repr((key, numba.__version__, _OPTIONS, self._digest)).encode()
        return f"{function.__name__}.{key[:16]}.nbc", version

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Code that never allocates needs none of what numba would import first.
        name, version = self._file(signature, target_context)
        for folder in self.folders:
            with contextlib.suppress(OSError):
                content = (folder / name).read_bytes()
                if content[:32] == hashlib.sha256(version + content[32:]).digest():
                    fields = pickle.loads(content[32:])
                    return compiler.CompileResult._rebuild(target_context, *fields)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        name, version = self._file(signature, compiled.target_context)
        # A full disk must not fail the call.
        with contextlib.suppress(OSError):
            if (folder := self.writable_folder()) and not compiled.library.has_dynamic_globals:
                code = serialize.dumps(compiled._reduce())
                with replacing(folder / name) as stream:
                    stream.write(hashlib.sha256(version + code).digest() + code)

    def writable_folder(self) -> Path | None:
        for folder in self.folders:
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                if os.access(folder, os.W_OK):
                    return folder
        return None


def can_keep_kernels() -> bool:
    """Whether what is compiled now is there for later processes."""
    return _KernelCache(kernel).writable_folder() is not None


def kernel(*, inline: bool = False) -> Callable[[Function], Function]:
    """Compile a function with numba on first use: serial, free of the GIL, cached on disk.

    A kernel cannot allocate: its caller passes every array. That spares the reference counting
    which otherwise dominates calls between kernels. ``inline`` marks a helper that only other
    kernels of the same package call.
    """

    def compile_lazily(function: Function) -> Function:
        dispatcher = numba.njit(function, forceinline=inline, no_cpython_wrapper=inline, **_OPTIONS)
        if not inline:
            dispatcher._cache = _KernelCache(function)
        return cast(Function, dispatcher)

    return compile_lazily


class _FirstRunNotice(event.Listener):  # type: ignore[misc]
    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].targetoptions.get("_nrt") is False:
            self.told = True
            notice(
                "Compiling kernels for this machine; later runs reuse them."
                if can_keep_kernels()
                else "Compiling kernels, as every run will: no folder can keep them. Run `covering "
                "compile` where one can, or name one in NUMBA_CACHE_DIR."
            )

    def on_end(self, ended: Any) -> None:
        """Only the start is news."""


event.register("numba:compile", _FirstRunNotice())
