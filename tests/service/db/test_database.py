import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, insert, select, text, update

from dyme_adapters.errors import DymeError
from dyme_service.db.database import Database, DatabaseUnavailable, lock, now
from dyme_service.db.read_only import read_only_database
from dyme_service.db.release_tables import demand
from dyme_service.db.schema import metadata
from dyme_service.db.tables import head, jobs, sessions
from dyme_service.evidence.log_check import check_stored_log
from tests.service.db.earlier import start_as
from tests.service.programs import free_port


@pytest.fixture
def database(database_url):
    database = Database(database_url)
    database.migrate()
    yield database
    database.close()


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_the_migrations_build_exactly_the_tables_that_the_code_declares(database_url, release):
    assert {jobs, head, sessions} <= set(metadata.tables.values())
    start_as(release, database_url)
    with closing(Database(database_url)) as database:
        database.migrate()
        with database.read() as tx:
            assert compare_metadata(MigrationContext.configure(tx), metadata) == []


def test_processes_that_start_together_migrate_once(database_url):
    program = (
        "import sys; from dyme_service.db import database, migrations; print(flush=True); input();"
        "database.Database(sys.argv[1]).migrate()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    starting = [
        subprocess.Popen([sys.executable, "-c", program, database_url], **pipes) for _ in range(3)
    ]
    for process in starting:
        process.stdout.readline()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda process: process.communicate(b"\n"), starting))
    assert [process.returncode for process in starting] == [0, 0, 0]
    with Database(database_url).read() as tx:
        assert tx.scalar(select(func.count()).select_from(head)) == 1


def test_a_database_from_a_newer_dyme_is_refused(database):
    with database.write() as tx:
        tx.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(DymeError, match="Upgrade dyme"):
        database.migrate()


def test_an_earlier_revision_is_inspected_and_stays_as_it_is(database_url):
    start_as("0.1.0", database_url)
    with closing(Database(database_url)) as database:
        assert check_stored_log(database_url).problem is None
        assert database.revision() == "0003"
        database.check_writable()
    with (
        read_only_database(database_url) as reading,
        pytest.raises(DatabaseUnavailable, match=r"read-?only"),
    ):
        reading.check_writable()


def test_a_lock_makes_read_then_write_safe_across_processes(database, database_url):
    def count(connection):
        for _ in range(10):
            with connection.write() as tx:
                lock(tx, "counter")
                tx.execute(update(head).values(version=tx.scalar(select(head.c.version)) + 1))
        connection.close()

    with ThreadPoolExecutor() as pool:
        list(pool.map(count, [Database(database_url) for _ in range(4)]))
    with database.read() as tx:
        assert tx.scalar(select(head.c.version)) == 40


def test_a_failed_transaction_leaves_nothing(database):
    with pytest.raises(KeyError), database.write() as tx:
        tx.execute(update(head).values(version=7))
        raise KeyError
    with database.read() as tx:
        assert tx.scalar(select(head.c.version)) == 0


def test_a_glance_leaves_its_connection_fit_for_a_transaction(database):
    with database.read_once() as tx:
        assert tx.scalar(select(head.c.version)) == 0
    test_a_failed_transaction_leaves_nothing(database)
    test_a_read_is_one_snapshot(database)


def test_a_read_is_one_snapshot(database):
    with database.read() as reading:
        before = reading.scalar(select(head.c.version))
        with database.write() as tx:
            tx.execute(update(head).values(version=7))
        assert reading.scalar(select(head.c.version)) == before


def test_any_text_and_any_zone_can_be_stored(database):
    noon = datetime(2030, 1, 1, 12, tzinfo=timezone(timedelta(hours=9)))
    with database.write() as tx:
        tx.execute(insert(demand).values(concept="a\0b\ud800'; --", asked_at=noon))
        assert tx.execute(select(demand)).one() == ("a\ufffdb\ufffd'; --", noon)
        assert abs(now(tx) - datetime.now(UTC)) < timedelta(minutes=1)


@pytest.mark.parametrize("password", ["x@hunter2", "x@hunter2/y", "x@hunter2?y", "x@y:hunter2"])
def test_a_password_with_an_at_sign_is_refused_unseen(password):
    with pytest.raises(DymeError, match="%40") as raised:
        Database(f"postgresql://dyme:{password}@127.0.0.1/dyme")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("form", ["dyme:hunter2@{}/dyme", "{}/dyme?password=hunter2"])
def test_an_unreachable_database_is_named_without_its_password(form):
    database = Database("postgresql://" + form.format(f"127.0.0.1:{free_port()}"))
    with pytest.raises(DatabaseUnavailable, match=r"127\.0\.0\.1") as raised:
        database.migrate()
    assert "hunter2" not in str(raised.value)


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "dyme.db").write_text("brand,series,character\n" * 100)
    with pytest.raises(DatabaseUnavailable, match=r"dyme\.db.*not a database"):
        Database(f"sqlite:///{tmp_path}/dyme.db").migrate()


@pytest.mark.parametrize("url", ["dyme.db", "sqlite://", "mysql://dyme@127.0.0.1/dyme"])
def test_a_url_that_cannot_work_says_what_would(url):
    with pytest.raises(DymeError, match="sqlite:///FILE or postgresql://"):
        Database(url)
