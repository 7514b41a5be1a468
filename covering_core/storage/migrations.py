"""Earlier model formats as today's. Each step turns the content of one format into the next."""

from collections.abc import Callable
from typing import Any

from covering_core.parts.options import read_options
from covering_core.parts.registry import registry
from covering_core.support.errors import OptionError

Content = dict[str, Any]
"""A file's JSON, with its arrays in place."""


def migrated(content: Content, version: int) -> Content:
    """The content of a file of this format, in today's."""
    for step in _STEPS[version - 1 :]:
        content = step(content)
    return content


def _from_format_1(content: Content) -> Content:
    content = content | {
        kind: _typed_options(kind, content[kind])
        for kind in ("cover", "splitter", "rejection")
        if content[kind] is not None
    }
    content["novelty_limit"] = content.pop("reach")
    return content


def _typed_options(kind: str, part: Content) -> Content:
    name, _, text = part.pop("spec").partition(":")
    try:
        options = read_options(registry().find(kind, name).part, text)
    except OptionError:
        if any(entry.part.name == name for entry in registry().entries):
            raise
        options = {}  # loading goes on to name the plugin that is missing
    return part | {"name": name, "options": options}


_STEPS: list[Callable[[Content], Content]] = [_from_format_1]
