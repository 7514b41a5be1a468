"""The rules of the layout that import-linter cannot see."""

import ast
import inspect
import re
from collections import Counter
from pathlib import Path

import attrs
import numpy as np

import covering_core

CORE = Path(covering_core.__file__).parent
MODULES = [file for file in CORE.rglob("*.py") if file.name != "__init__.py"]


def test_no_two_modules_have_one_name():
    assert [name for name, count in Counter(f.name for f in MODULES).items() if count > 1] == []


def test_only_the_cli_spells_a_flag():
    spelled = [
        (file.name, node.value)
        for file in MODULES
        if "cli" not in file.relative_to(CORE).parts
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Constant) and re.search(r"--[a-z]", str(node.value))
    ]
    assert spelled == []


def test_no_two_classes_have_one_name():
    files = [*MODULES, *CORE.parent.glob("plugins/*/covering_*/**/*.py")]
    names = Counter(n for f in files for n in re.findall(r"(?m)^class (\w+)", f.read_text("utf-8")))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_saved_array_has_its_shape_beside_it():
    def arrays(value):
        for each in value if isinstance(value, tuple) else ():
            yield from arrays(each)
        for field in attrs.fields(type(value)) if attrs.has(type(value)) else ():
            if isinstance(inner := getattr(value, field.name), np.ndarray):
                yield (
                    next(c for c in type(value).__mro__[::-1] if field.name in vars(c)),
                    field.name,
                )
            yield from arrays(inner)

    files = Path(__file__).parent.glob("format_2/**/*.covering")
    models = [covering_core.load(file).model_ for file in files if file.stem != "examples"]
    saved = {pair for model in models for pair in arrays(model)}
    bare = {
        f"{cls.__name__}.{name}"
        for cls, name in saved
        if not re.search(rf'    {name}: .*(  # |\n    """)\(', inspect.getsource(cls))
    }
    assert len(saved) > 70
    assert bare == set()
