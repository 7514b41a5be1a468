"""attrs instances as JSON plus named arrays, and back by their annotations alone.

Nothing is ever imported or called by a name that a file gives: the classes come from the
annotations of the class that the caller asks for.
"""

import functools
import json
import math
import types
import typing
from typing import Any

import attrs
import numpy as np

from covering_core.interfaces.part import UNSAVED
from covering_core.support.arrays import Array, require, within

_ARRAY, _FLOAT, _TEXTS = "$array", "$float", "$texts"
_MANY_TEXTS = 1000
"""More than this go among the arrays, because a safetensors header is limited to 100 MB."""


def flatten(value: Any, path: str, arrays: dict[str, Array]) -> Any:
    """``value`` as JSON, with each array moved to ``arrays`` under its path."""
    if isinstance(value, np.ndarray):
        require(value.dtype.kind in "biuf", f"{path} to be numeric, but it is {value.dtype}")
        arrays[path] = np.require(value, _narrowest(value), "C")
        return {_ARRAY: path, "dtype": value.dtype.name}
    if attrs.has(type(value)):
        return {
            field.name: flatten(getattr(value, field.name), f"{path}.{field.name}", arrays)
            for field in attrs.fields(type(value))
            if _is_saved(field)
        }
    if isinstance(value, tuple | list):
        if len(value) > _MANY_TEXTS and set(map(type, value)) == {str}:
            arrays[path] = np.frombuffer(json.dumps(value).encode(), np.uint8)
            return {_TEXTS: path}
        return [flatten(item, f"{path}.{at}", arrays) for at, item in enumerate(value)]
    if isinstance(value, dict):
        require(all(str(key).isidentifier() for key in value), f"{path} to have names as keys")
        return {key: flatten(item, f"{path}.{key}", arrays) for key, item in value.items()}
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {_FLOAT: str(value)}  # JSON has no such numbers
    require(
        value is None or isinstance(value, str | int | float),
        f"{path} to be an array or a plain value, but it is {type(value).__name__}",
    )
    return value


def _narrowest(array: Array) -> np.dtype[Any]:
    """The smallest dtype that holds these values: most whole numbers in a model are small."""
    if array.dtype.kind in "iu" and array.size:
        for dtype in map(np.dtype, ("<u1", "<i2", "<u2", "<i4")):
            bounds = np.iinfo(dtype)
            if np.can_cast(dtype, array.dtype) and within(array, bounds.min, bounds.max + 1):
                return dtype
    return array.dtype.newbyteorder("<")


def attach_arrays(value: Any, arrays: dict[str, Array]) -> Any:
    """Parsed JSON with its arrays put back, in the form that kernels are compiled for."""
    if isinstance(value, dict):
        if _ARRAY in value:
            stored, dtype = arrays[value[_ARRAY]], np.dtype(value["dtype"])
            require(dtype.kind in "biuf" and np.can_cast(stored.dtype, dtype), "a stated dtype")
            return np.require(stored, dtype.newbyteorder("="), ("C", "A", "W"))
        if _TEXTS in value:
            return json.loads(arrays[value[_TEXTS]].tobytes())
        if _FLOAT in value:
            return float(value[_FLOAT])
        return {key: attach_arrays(item, arrays) for key, item in value.items()}
    return [attach_arrays(item, arrays) for item in value] if isinstance(value, list) else value


def build(hint: Any, value: Any, path: str) -> Any:
    """An object of the annotated type, or ValueError if ``value`` is not of that form."""
    if hint is Any:
        return value
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hasattr(origin, "__value__"):  # an alias made by the `type` statement
        return build(origin.__value__[arguments] if arguments else origin.__value__, value, path)
    if origin in (types.UnionType, typing.Union):
        if value is None and types.NoneType in arguments:
            return None
        return build(next(each for each in arguments if each is not types.NoneType), value, path)
    if origin is np.ndarray:
        require(isinstance(value, np.ndarray), f"{path} to be an array")
        for scalar in typing.get_args(arguments[1]) if arguments else ():
            if scalar is not Any and isinstance(scalar, type):
                require(np.issubdtype(value.dtype, scalar), f"{path} to hold {scalar.__name__}")
        return value
    if origin in (tuple, list):
        require(isinstance(value, list), f"{path} to be a list")
        if arguments == (str, ...) and set(map(type, value)) <= {str}:
            return tuple(value)  # there can be millions
        if origin is list or not arguments or arguments[-1] is ...:
            arguments = (arguments or (Any,))[:1] * len(value)
        return origin(build(*pair, path) for pair in zip(arguments, value, strict=True))
    if attrs.has(origin):
        fields = _fields(origin)
        require(isinstance(value, dict) and value.keys() == fields.keys(), f"{path}'s own fields")
        return origin(
            **{
                alias: build(field_hint, value[name], f"{path}.{name}")
                for name, (alias, field_hint) in fields.items()
            }
        )
    require(
        type(value) is origin or (origin is float and type(value) is int),
        f"{path} to be {getattr(origin, '__name__', origin)}",
    )
    return origin(value)


@functools.cache
def _fields(cls: Any) -> dict[str, tuple[str, Any]]:
    hints = typing.get_type_hints(cls)
    return {f.name: (f.alias, hints.get(f.name, Any)) for f in attrs.fields(cls) if _is_saved(f)}


def _is_saved(field: Any) -> bool:
    return bool(field.init and field.metadata != UNSAVED)
