"""``plugins``."""

import inspect
from typing import Any

import attrs
import typer

from covering_core.cli.options import Json
from covering_core.cli.terminal import say, say_json, tell
from covering_core.registry import HOOKS, Entry, registry
from covering_core.specs import option_text, option_types

app = typer.Typer(rich_markup_mode=None)
KINDS = [base.kind for base in HOOKS.values()]


@app.callback(invoke_without_command=True)
def plugins(context: typer.Context, as_json: Json = False) -> None:
    """List the installed parts; or write or check a plugin."""
    if context.invoked_subcommand:
        return
    parts = sorted(
        map(_describe, registry().entries), key=lambda p: (KINDS.index(p["kind"]), p["name"])
    )
    if as_json:
        say_json({"parts": parts, "broken": [attrs.asdict(each) for each in registry().failures]})
    else:
        for part in parts:
            say(f"{part['kind']} {part['name']}  ({part['distribution']} {part['version']})")
            say(f"    {part['summary']}")
            if options := [f"{key}={option_text(value)}" for key, value in part["options"].items()]:
                say(f"    options: {', '.join(options)}")
    for failure in registry().failures:
        tell(f"The {failure}")


def _describe(entry: Entry) -> dict[str, Any]:
    part: Any = entry.part
    defaults = {field.name: field.default for field in attrs.fields(part)}
    return {
        "kind": part.kind,
        "name": part.name,
        "distribution": entry.distribution,
        "version": entry.version,
        "summary": inspect.cleandoc(part.__doc__ or "").partition("\n")[0],
        "options": {name: defaults[name] for name in option_types(part)},
    }
