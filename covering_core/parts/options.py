"""Parts as text: ``name`` or ``name:key=value,key=value``."""

import functools
import math
import typing
from collections.abc import Callable
from types import NoneType
from typing import Any

import attrs

from covering_core.interfaces.part import Part
from covering_core.support.errors import OptionError, PluginError, listing


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


_READERS: dict[type, tuple[Callable[[str], object], str]] = {
    bool: (lambda text: {"true": True, "false": False}[text.lower()], "true or false"),
    int: (int, "a whole number"),
    float: (_finite, "a number"),
    str: (str, "text"),
}


@functools.cache
def option_types(part: Any) -> dict[str, tuple[type, bool]]:
    """Each option's type, and whether it may be None."""
    hints, types = typing.get_type_hints(part), {}
    for field in attrs.fields(part):
        hint = hints.get(field.name)
        choices = set(typing.get_args(hint)) or {hint}
        plain = list(choices - {NoneType})
        if (
            len(plain) != 1
            or plain[0] not in _READERS
            or not isinstance(field.default, int | float | str | None)
        ):
            raise PluginError(
                f"option {field.name!r} of {part.name!r} needs a plain default, and the annotation "
                "int, float, bool or str, perhaps with `| None`"
            )
        types[field.name] = (plain[0], NoneType in choices)
    return types


def build_part(part: type[Part], options: str) -> Part:
    """An instance of ``part`` with the options written as ``key=value,key=value``."""
    types = option_types(part)
    values: dict[str, object] = {}
    for option in filter(str.strip, options.split(",")):
        key, equals, text = (piece.strip() for piece in option.partition("="))
        if key not in types:
            valid = f"its options are {listing(types)}" if types else "it has no options"
            raise OptionError(f"{part.name} has no option {key!r}; {valid}")
        if not equals or key in values:
            raise OptionError(f"{part.name}: give {key} once, as {key}=VALUE")
        plain, optional = types[key]
        read, wanted = _READERS[plain]
        try:
            values[key] = None if optional and text.lower() == "none" else read(text)
        except (KeyError, ValueError):
            raise OptionError(f"{part.name}: {key} must be {wanted}, got {text!r}") from None
    try:
        return part(**values)
    except (TypeError, ValueError) as error:
        raise OptionError(f"{part.name}: {error.args[0] if error.args else error!r}") from error


def options_of(part: Part) -> dict[str, Any]:
    """A part's options and their values."""
    return {name: getattr(part, name) for name in option_types(type(part))}


def option_text(value: object) -> str:
    """An option's value as it is written in a spec."""
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def spec_of(part: Part) -> str:
    """The part as text, with every option, so that a changed default cannot change it."""
    options = ",".join(f"{key}={option_text(value)}" for key, value in options_of(part).items())
    return f"{part.name}:{options}" if options else part.name
