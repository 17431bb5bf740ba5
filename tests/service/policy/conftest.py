import pytest

from tests.service.desks import desk_at


@pytest.fixture
def open_process(database_url, tmp_path):
    """Each call gives what another process on the same database and store would have."""
    desks = []

    def open_one(**options):
        desks.append(desk_at(database_url, tmp_path / "store", **options))
        return desks[-1]

    yield open_one
    for desk in desks:
        desk.database.close()


@pytest.fixture
def desk(open_process):
    return open_process()
