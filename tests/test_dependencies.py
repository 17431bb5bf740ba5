"""pyproject.toml asks for every library that dyme imports, at a version that works."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
LINES = [*PYPROJECT["project"]["dependencies"], *EXTRAS["eval"], *EXTRAS["semantic"]]
ALLOWED = {canonicalize_name(each.name): each.specifier for each in map(Requirement, LINES)}
IMPORT = re.compile(
    r"^ *(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?(?:  #.*)?$)", re.M
)


def test_every_library_that_is_imported_has_a_floor():
    packages = [
        ROOT / each for each in PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    ]
    source = "".join(file.read_text() for package in packages for file in package.rglob("*.py"))
    imported = {"".join(found) for found in IMPORT.findall(source)}
    imported -= {*sys.stdlib_module_names, *(package.name for package in packages)}
    providers = packages_distributions()
    unlisted = {
        module
        for module in imported
        if not any(ALLOWED.get(canonicalize_name(name)) for name in providers[module])
    }
    assert "fastapi" in imported and not unlisted


@pytest.mark.parametrize(
    ("name", "broken", "working"),
    [
        ("fastapi", "0.134", "0.135"),  # It has no fastapi.sse, so the server cannot start.
        ("prometheus-client", "0.22.1", "0.23"),  # It has no CONTENT_TYPE_PLAIN_0_0_4. Likewise.
        ("imagehash", "4.3.0", "4.3.1"),  # It imports six undeclared, so every job crashes.
    ],
)
def test_no_version_is_allowed_that_is_known_to_fail(name, broken, working):
    assert broken not in ALLOWED[name] and working in ALLOWED[name]
