import pytest

from dyme_adapters.errors import DymeError
from dyme_service.jobs.wakeups import Wakeups


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:9",
        "redis://127.0.0.1:port/0",
        "redis://127.0.0.1:99999/0",
        "redis://:secret/0",
        "redis://:secret@[::1:9/0",
        "redis://127.0.0.1:9/0?socket_timeout=soon",
    ],
)
def test_a_malformed_redis_url_is_refused_without_its_password(url):
    with pytest.raises(DymeError, match="--redis takes a URL") as refusal:
        Wakeups(url)
    assert "secret" not in str(refusal.value)
