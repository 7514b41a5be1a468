"""A part's options: typed values, which ``name:key=value,key=value`` is one way to type."""

import functools
import math
import re
import typing
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from types import NoneType
from typing import Any, NamedTuple, TypeVar

import attrs

from covering_core.interfaces.part import Part
from covering_core.support.errors import OptionError, PluginError
from covering_core.support.messages import listing

AnyPart = TypeVar("AnyPart", bound=Part)


def _number(text: str) -> float:
    if math.isnan(number := float(text)):
        raise ValueError(text)
    return number


class _Type(NamedTuple):
    read: Callable[[str], object]
    accepts: type
    in_words: str


_TYPES: dict[type, _Type] = {
    bool: _Type(lambda text: {"true": True, "false": False}[text.lower()], bool, "true or false"),
    int: _Type(int, Integral, "a whole number"),
    float: _Type(_number, Real, "a number"),
    str: _Type(str, str, "text"),
    dict: _Type(_number, Mapping, "a number for each label"),
}

_OPTION = re.compile(r"\s*(\w+)\.(.+?)=\s*([-+.\d][-+.\deE]*)\s*(?:,|$)|([^,]+)")
"""A label may hold commas and equals signs, as in ``miss.<=50K=3``."""


@functools.cache
def option_types(part: Any) -> dict[str, tuple[type, bool]]:
    """Each option's type, and whether it may be None."""
    hints, types = typing.get_type_hints(part), {}
    for field in attrs.fields(part):
        hint = hints.get(field.name)
        choices = {typing.get_origin(each) or each for each in typing.get_args(hint) or [hint]}
        plain = list(choices - {NoneType})
        if (
            len(plain) != 1
            or plain[0] not in _TYPES
            or not isinstance(field.default, int | float | str | None)
        ):
            raise PluginError(
                f"option {field.name!r} of {part.name!r} needs a plain default, and the annotation "
                "int, float, bool or str, perhaps with `| None`; or `dict[Any, float] | None`"
            )
        types[field.name] = (plain[0], NoneType in choices)
    return types


def read_options(part: type[Part], text: str) -> dict[str, object]:
    """The values written as ``key=value,key=value``; a dict's as ``key.LABEL=value`` each."""
    values: dict[str, Any] = {}
    for dotted, label, number, option in _OPTION.findall(text):
        key, equals, value = (piece.strip() for piece in option.partition("="))
        if not (dotted or option.strip()):
            continue
        key, value = dotted or key, number or value
        _require_options(part, [key])
        plain, optional = option_types(part)[key]
        is_none = optional and value.lower() == "none"
        own, name = (values.setdefault(key, {}), label.strip()) if dotted else (values, key)
        if bool(dotted) != (plain is dict and not is_none) or not (dotted or equals) or name in own:
            form = f"for each label, as {key}.LABEL" if plain is dict else f"as {key}"
            raise OptionError(f"{part.name}: give {key} once, {form}=VALUE")
        try:
            own[name] = None if is_none else _TYPES[plain].read(value)
        except (KeyError, ValueError):
            raise _wrong_type(part, key, value) from None
    return values


def build_part(part: type[AnyPart], values: Mapping[str, object]) -> AnyPart:
    """An instance of ``part`` with these options."""
    _require_options(part, values)
    for key, value in values.items():
        plain, optional = option_types(part)[key]
        if not (isinstance(value, _TYPES[plain].accepts) or (optional and value is None)):
            raise _wrong_type(part, key, value)
    try:
        return part(**values)
    except (TypeError, ValueError) as error:
        raise OptionError(f"{part.name}: {error.args[0] if error.args else error!r}") from error


def options_of(part: Part) -> dict[str, Any]:
    """A part's options and their values."""
    return {name: getattr(part, name) for name in option_types(type(part))}


def option_text(value: object) -> str:
    """An option's value as a user types it."""
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def spec_of(part: Part) -> str:
    """The part and all its options, for reading."""
    options = ",".join(
        ",".join(f"{key}.{label}={each}" for label, each in value.items())
        if isinstance(value, Mapping) and value
        else f"{key}={option_text(None if value == {} else value)}"
        for key, value in options_of(part).items()
    )
    return f"{part.name}:{options}" if options else part.name


def _require_options(part: type[Part], keys: Iterable[str]) -> None:
    types = option_types(part)
    for key in keys:
        if key not in types:
            valid = f"its options are {listing(types)}" if types else "it has no options"
            raise OptionError(f"{part.name} has no option {key!r}; {valid}")


def _wrong_type(part: type[Part], key: str, value: object) -> OptionError:
    wanted = _TYPES[option_types(part)[key][0]].in_words
    return OptionError(f"{part.name}: {key} must be {wanted}, got {value!r}")
