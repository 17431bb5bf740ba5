import pytest

from tests.service.console.visitor import Visitor, new_key


@pytest.fixture
def server(serve):
    return serve(roles=())


@pytest.fixture
def components(server):
    return server.components


@pytest.fixture
def officer(server):
    return Visitor(server, new_key(server, "compliance", name="legal"))
