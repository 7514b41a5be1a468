"""The hooks through which a plugin offers its parts."""

from collections.abc import Iterable

import pluggy

from covering_core.interfaces.cover import Cover
from covering_core.interfaces.encoder import Encoder
from covering_core.interfaces.exporter import Exporter
from covering_core.interfaces.rejection import RejectionStrategy
from covering_core.interfaces.splitter import Splitter

PROJECT = "covering"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def covering_covers() -> Iterable[type[Cover]]:
    """The plugin's cover classes."""
    raise NotImplementedError


@hookspec
def covering_splitters() -> Iterable[type[Splitter]]:
    """The plugin's splitter classes."""
    raise NotImplementedError


@hookspec
def covering_rejections() -> Iterable[type[RejectionStrategy]]:
    """The plugin's rejection strategy classes."""
    raise NotImplementedError


@hookspec
def covering_encoders() -> Iterable[type[Encoder]]:
    """The plugin's encoder classes."""
    raise NotImplementedError


@hookspec
def covering_exporters() -> Iterable[type[Exporter]]:
    """The plugin's exporter classes."""
    raise NotImplementedError
