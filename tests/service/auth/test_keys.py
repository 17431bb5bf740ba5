from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from dyme_service.auth.actor import Actor
from dyme_service.db import tables
from dyme_service.errors import Invalid, Unauthenticated
from tests.service.records import OFFICER


def test_a_key_is_stored_only_as_a_hash_and_fails_everywhere_once_revoked(components, open_process):
    key, secret = components.keys.create("generator", OFFICER, tenant="shop", rate_limit=60)
    other = open_process()
    assert other.keys.authenticate(secret) == Actor(key.id, "", "generator", "shop", 60)
    with components.database.read() as tx:
        stored = [tx.execute(select(table)).all() for table in (tables.keys, tables.audit)]
    assert secret[5:] not in str([tuple(row) for rows in stored for row in rows])

    assert components.keys.revoke(secret, OFFICER).revoked_at
    for attempt in (lambda: other.keys.authenticate(secret), lambda: other.keys.actor(key.id)):
        with pytest.raises(Unauthenticated):
            attempt()
    with pytest.raises(Invalid, match="tenant"):
        components.keys.create("generator", OFFICER, tenant=" ")


def test_only_the_first_start_with_no_admin_key_makes_one(components, open_process):
    configured = open_process(admin_key="sesame")
    assert configured.keys.first_admin() is None
    assert configured.keys.authenticate("sesame").role == "admin"
    with pytest.raises(Unauthenticated):
        open_process(admin_key="").keys.authenticate("")

    with ThreadPoolExecutor() as pool:
        made = pool.map(
            lambda d: d.keys.first_admin(), [components, open_process(), open_process()]
        )
    (secret,) = filter(None, made)
    components.keys.revoke(components.keys.authenticate(secret).id, OFFICER)
    assert components.keys.first_admin() is None
