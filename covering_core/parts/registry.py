"""Finding the installed parts, so that one broken plugin spoils no other."""

import functools
import inspect
import re
from importlib import metadata
from typing import Any, cast

import attrs
import pluggy

from covering_core.interfaces.cover import Cover
from covering_core.interfaces.encoder import Encoder
from covering_core.interfaces.exporter import Exporter
from covering_core.interfaces.part import INTERFACE_VERSION, Part
from covering_core.interfaces.rejection import RejectionStrategy
from covering_core.interfaces.splitter import Splitter
from covering_core.parts import hookspecs
from covering_core.parts.options import AnyPart, build_part, option_types, read_options
from covering_core.support.errors import OptionError, PluginError
from covering_core.support.messages import listing

HOOKS: dict[str, type[Part]] = {
    "covering_covers": Cover,
    "covering_splitters": Splitter,
    "covering_rejections": RejectionStrategy,
    "covering_encoders": Encoder,
    "covering_exporters": Exporter,
}
NAME = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*")
_IN_PROCESS = "(this process)"
_READS = ("number", "date", "category", "text")


@attrs.frozen
class Entry:
    """A part's class, and where it came from."""

    part: type[Part]
    source: metadata.Distribution | None = None

    @property
    def distribution(self) -> str:
        return self.source.name if self.source else _IN_PROCESS

    @property
    def version(self) -> str:
        return self.source.version if self.source else ""


@attrs.frozen
class Failure:
    """A plugin, or one part of it, that could not be loaded."""

    plugin: str
    distribution: str
    reason: str

    def __str__(self) -> str:
        return f"plugin {self.plugin!r} ({self.distribution}) is broken: {self.reason}"


@attrs.define
class Registry:
    """Every part on offer, and every plugin that failed."""

    entries: list[Entry] = attrs.Factory(list)
    failures: list[Failure] = attrs.Factory(list)

    def load(self, entry_point: metadata.EntryPoint) -> None:
        """Add the parts of one plugin, or record why that cannot be done."""

        def fail(error: BaseException) -> None:
            source = Entry(Part, entry_point.dist).distribution
            self.failures.append(
                Failure(entry_point.name, source, f"{type(error).__name__}: {error}")
            )

        try:
            manager = _manage(entry_point)
        except (Exception, SystemExit) as error:
            return fail(error)
        for hook, base in HOOKS.items():
            try:
                for parts in getattr(manager.hook, hook)():
                    self.entries += [Entry(_vet(part, base), entry_point.dist) for part in parts]
            except Exception as error:
                fail(error)

    def find(self, kind: str, name: str) -> Entry:
        """The one part of this kind and name."""
        of_kind = [entry for entry in self.entries if entry.part.kind == kind]
        found = [entry for entry in of_kind if entry.part.name == name]
        if len(found) > 1:
            sources = " and ".join(entry.distribution for entry in found)
            raise PluginError(f"the {kind} {name!r} is claimed by {sources}; uninstall one")
        if not found:
            raise self.unknown(kind, name, of_kind)
        return found[0]

    def unknown(self, what: str, name: str, choices: list[Entry]) -> OptionError:
        """The error for a name that is not on offer, perhaps because its plugin is broken."""
        names = listing(sorted({entry.part.name for entry in choices}))
        broken = "".join(f"\nNote that {failure}" for failure in self.failures)
        return OptionError(f"there is no {what} named {name!r}; choose from {names}{broken}")


def _manage(entry_point: metadata.EntryPoint) -> pluggy.PluginManager:
    """A manager of this plugin alone, since pluggy's hook calls stop at the first error."""
    manager = pluggy.PluginManager(hookspecs.PROJECT)
    manager.add_hookspecs(hookspecs)
    plugin = entry_point.load()
    manager.register(plugin, entry_point.name)
    try:
        manager.check_pending()
    except pluggy.PluginValidationError as error:
        raise PluginError(f"{error}; the hooks are {listing(HOOKS)}") from error
    if not manager.get_hookcallers(plugin):
        raise PluginError(f"it marks none of {listing(HOOKS)} with @hookimpl")
    return manager


def _vet(part: Any, base: type[Part]) -> type[Part]:
    if not (base in getattr(part, "__mro__", ()) and hasattr(part, "__attrs_attrs__")):
        raise PluginError(f"{part!r} must be an attrs class derived from {base.__name__}")
    if not NAME.fullmatch(str(getattr(part, "name", ""))):
        raise PluginError(f"{part.__name__} needs a `name` of lower-case words, such as 'my-part'")
    version = getattr(part, "interface_version", None)
    if version != INTERFACE_VERSION:
        raise PluginError(
            f"{part.name!r} has interface_version {version}, but this covering has "
            f"{INTERFACE_VERSION}"
        )
    if inspect.isabstract(part):
        raise PluginError(f"{part.name!r} lacks {listing(sorted(part.__abstractmethods__))}")
    if base is Encoder and getattr(part, "reads", None) not in _READS:
        raise PluginError(f"{part.name!r} needs `reads`, as one of {listing(_READS)}")
    if base is Exporter and not re.fullmatch(r"\.[a-z0-9]+", str(getattr(part, "suffix", ""))):
        raise PluginError(f"{part.name!r} needs a `suffix` in lower case, such as '.onnx'")
    option_types(part)
    return cast(type[Part], part)


@functools.cache
def registry() -> Registry:
    """The parts of this process, loaded on first use."""
    found = Registry()
    for entry_point in metadata.entry_points(group=hookspecs.PROJECT):
        found.load(entry_point)
    return found


def register(part: type[AnyPart]) -> type[AnyPart]:
    """Offer a part by name in this process, with no packaging. Works as a class decorator.

    Registering a name again replaces it, as running a notebook cell again should.
    """
    bases = [base for base in HOOKS.values() if isinstance(part, type) and issubclass(part, base)]
    if not bases:
        raise PluginError(
            f"{part!r} must derive from one of {listing(b.__name__ for b in HOOKS.values())}"
        )
    entry = Entry(_vet(part, bases[0]))
    unregister(part)
    registry().entries.append(entry)
    return part


def unregister(part: type[Part]) -> None:
    """Withdraw what ``register`` offered under this part's name."""
    registry().entries = [
        entry
        for entry in registry().entries
        if entry.source or (entry.part.kind, entry.part.name) != (part.kind, part.name)
    ]


def resolve(base: Any, given: object) -> Any:
    """A part of the kind ``base``, from an instance or from ``name:key=value,key=value``."""
    if isinstance(given, base):
        return given
    if not isinstance(given, str):
        raise OptionError(
            f"the {base.kind} must be a name or an instance of {base.__name__}, got {given!r}"
        )
    name, _, options = given.partition(":")
    part = registry().find(base.kind, name.strip().lower()).part
    return build_part(part, read_options(part, options))
