"""The rules of the layout that import-linter cannot see."""

import ast
import re
from collections import Counter
from pathlib import Path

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
