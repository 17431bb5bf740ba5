"""Whatever release 0.1.0 offered is still offered, and asks for nothing more.

Another test holds openapi.yaml to what the server publishes.
"""

from pathlib import Path

import pytest
import yaml

from tests.released.interface import describe

HERE = Path(__file__).parent
RELEASED = set((HERE / "0.1.0" / "interface.txt").read_text().splitlines())


@pytest.fixture(scope="module")
def today():
    return describe(yaml.load((HERE.parents[1] / "openapi.yaml").read_bytes(), yaml.SafeLoader))


def test_every_released_route_field_value_command_flag_and_parameter_is_still_there(today):
    assert sorted(line for line in RELEASED - today if not line.startswith("requires")) == []


def test_nothing_released_requires_more_than_it_did(today):
    places = {line.removeprefix("requires ") for line in today - RELEASED if "requires " in line}
    assert sorted(place for place in places if _owner(place) in RELEASED) == []


def _owner(place):
    """The object that has a field, or the route, command or function that has a parameter."""
    if place.startswith("dyme."):
        return ".".join(place.split(".")[:2])
    if place.startswith("dyme "):
        return place.rpartition(" ")[0]
    if " ." in place:
        return place.rpartition(".")[0].strip()
    return " ".join(place.split()[:2])
