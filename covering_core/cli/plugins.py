"""``plugins``."""

import inspect
import re
import string
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

import attrs
import typer

from covering_core.cli.flags import Json
from covering_core.cli.terminal import say, say_json, tell
from covering_core.interfaces.part import INTERFACE_VERSION
from covering_core.parts.options import option_text, option_types
from covering_core.parts.registry import HOOKS, NAME, Entry, registry, resolve
from covering_core.support.errors import OptionError
from covering_core.support.messages import listing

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


@app.command()
def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The part's name, such as my-cover.")],
    kind: Annotated[
        str, typer.Option("--kind", metavar="KIND", help="cover, splitter, rejection or encoder.")
    ],
) -> None:
    """Write a working plugin package to ./NAME."""
    if kind not in (kinds := [each for each in KINDS if each != "exporter"]):
        raise OptionError(f"there is no template for {kind!r}; choose from {listing(kinds)}")
    if not NAME.fullmatch(name) or name in ("core", "none"):
        raise OptionError(f"{name!r} cannot name a part; use lower-case words, such as my-{kind}")
    if Path(name).exists() or any(entry.part.name == name for entry in registry().entries):
        raise OptionError(f"{name!r} is taken by a file or an installed part; choose another name")
    words = re.split("[-_]", name)
    package = "_".join(["covering", *words])
    values = {
        "name": name,
        "kind": kind,
        "package": package,
        "distribution": package.replace("_", "-"),
        # The suffix keeps a name such as "box" from shadowing an import.
        "cls": "".join(map(str.capitalize, words)).removesuffix(kind.capitalize())
        + kind.capitalize(),
        "choice": f"--encode alcohol={name}" if kind == "encoder" else f"--{kind} {name}",
        "version": INTERFACE_VERSION,
    }
    if values["cls"] == kind.capitalize():
        values["cls"] = f"My{values['cls']}"
    files = {
        "pyproject.toml": "pyproject",
        "README.md": "readme",
        f"{package}/__init__.py": kind,
        f"tests/test_{package}.py": "test",
    }
    for file, template in files.items():
        text = (
            resources.files("covering_core.cli")
            .joinpath(f"templates/{template}.txt")
            .read_text("utf-8")
        )
        Path(name, file).parent.mkdir(parents=True, exist_ok=True)
        Path(name, file).write_text(string.Template(text).substitute(values), "utf-8")
    Path(name, package, "py.typed").touch()
    tell(f"Wrote ./{name}. Next: pip install -e ./{name} && covering plugins check {name}")


@app.command()
def check(
    spec: Annotated[
        str, typer.Argument(metavar="NAME", help="An installed part, perhaps with options.")
    ],
) -> None:
    """Run the conformance checks on a part. The exit status is 1 if any fails."""
    from covering_core.testing import ConformanceError, checks_for

    name, failed = spec.partition(":")[0], False
    kinds = {entry.part.kind for entry in registry().entries if entry.part.name == name}
    if not kinds:
        raise registry().unknown("part", name, registry().entries)
    for part in [resolve(base, spec) for base in HOOKS.values() if base.kind in kinds]:
        for each in checks_for(part):
            try:
                each(part)
                say(f"ok      {each}")
            except ConformanceError as error:
                say(f"FAILED  {error}")
                failed = True
    raise typer.Exit(int(failed))
