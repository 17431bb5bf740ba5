"""The tables that reports are made from are held to what the log says."""

import random
import shutil
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from sqlalchemy import delete, func, update
from typer.testing import CliRunner

from dyme_cli.main import app
from dyme_service.db import release_tables, tables
from dyme_service.errors import Refusal
from tests.references import CUB, LION
from tests.service.console.visitor import Page, catch
from tests.service.records import (
    FAILED,
    KING,
    MODEL,
    OFFICER,
    PASSED,
    SIMBA,
    clock,
    components_at,
    entries,
    sleep_until,
    upload,
)

RELEASED = Path(__file__).parents[2] / "released/0.2.0/data"
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
EDITS = {
    "for “received at”": update(tables.notices).values(received_at=LONG_AGO),
    "for “effective at”": update(tables.notices).values(effective_at=LONG_AGO),
    "for “claimant”": update(tables.notices).values(claimant="Another"),
    "for “status”": update(tables.notices).values(status="in_force"),
    "for “ended at”": update(tables.notices).values(ended_at=LONG_AGO),
    "stored file": update(tables.notice_files).values(original=b"Nala"),
    "names are not those": update(tables.notice_files).values(
        listing=func.replace(
            func.replace(tables.notice_files.c.listing, "Timon", "Nala"), "Rufo", "Ra"
        )
    ),
    "reference pictures are not those": update(tables.reference_pictures).values(png=CUB),
    "for “role”": update(tables.keys).values(role="admin"),
    "missing from the database": delete(tables.licences),
    "for “ends at”": update(tables.licences).values(ends_at=LONG_AGO),
    "has the adapters of policy version": update(release_tables.release_history).values(
        at=LONG_AGO
    ),
    "changed other adapters": delete(release_tables.release_entries).filter_by(outcome="removed"),
    "other adapters than the log says": update(release_tables.release_entries).values(
        published=func.replace(release_tables.release_entries.c.published, "additive", "fused")
    ),
    "another id for the release": update(release_tables.release_history).values(release_id="0"),
    "are not those in the log": update(release_tables.releases).values(release_id="0"),
    "another model for the": update(release_tables.release_history).values(fingerprint="0"),
    "last worker's model and settings": update(release_tables.releases).values(served_judged=False),
    "next date": update(tables.head).values(next_date=None),
    "version is behind": update(tables.head).values(hierarchy_version=0),
    "policy's version is": update(tables.head).values(scope_version=0),
}


def opened(folder):
    return components_at(f"sqlite:///{folder / 'dyme.db'}", folder / "store")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    components = opened(folder := tmp_path_factory.mktemp("history"))
    (folder / "simba.png").write_bytes(LION)
    (listed := folder / "pictured.csv").write_text("name,pictures\nMufasa,simba.png")
    components.notices.upload_once(listed)
    components.keys.create("auditor", OFFICER)
    notice = upload(components, claimant="The Mouse")
    components.licences.grant("acme", SIMBA, OFFICER)
    components.releases.publish(MODEL, entries(components))
    components.releases.rollback(OFFICER)
    components.releases.serve(MODEL)
    components.licences.grant("shop", SIMBA, OFFICER, ends_at=clock(components, 86_400))
    components.notices.withdraw(notice.id, OFFICER)
    assert components.evidence.report(components.notices.get(notice.id)).log.discrepancies == ()
    components.database.close()
    return folder


@pytest.mark.parametrize("finding", EDITS)
def test_an_edited_row_is_found_though_the_chain_is_sound(folder, tmp_path, finding):
    components = opened(shutil.copytree(folder, tmp_path / "copy"))
    with components.database.write() as tx:
        tx.execute(EDITS[finding])
    log = components.evidence.report(components.notices.newest()[0]).log
    components.database.close()
    assert log.verdict.intact and finding in " ".join(log.discrepancies)
    assert not [name for name in ("Mouse", "acme", "simba") if name in " ".join(log.discrepancies)]


@pytest.mark.parametrize("finding", ["names are not those", "reference pictures are not those"])
@pytest.mark.parametrize("written_by", ["this version", "0.2.0"])
def test_the_console_the_route_and_the_command_find_the_same_edit(
    folder, tmp_path, serve, finding, written_by
):
    data = shutil.copytree(RELEASED if written_by == "0.2.0" else folder, tmp_path / "copy")
    server = serve(roles=(), data=data)

    def verdicts():
        route = server.admin.get("/audit/verify").json()
        command = CliRunner().invoke(app, ["audit", "verify", "--data", str(data)])
        assert route["intact"] == (command.exit_code == 0) == (not route["discrepancies"])
        page = Page(server.admin.get("/console/audit/verify")).text
        return [finding in str(text) for text in (route["problem"], command.exception, page)]

    assert verdicts() == [False] * 3
    with server.components.database.write() as tx:
        tx.execute(EDITS[finding])
    assert verdicts() == [True] * 3


def test_a_time_that_is_moved_by_a_second_is_found(components):
    upload(components)
    published = components.releases.publish(MODEL, entries(components))
    with components.database.write() as tx:
        tx.execute(
            update(release_tables.release_history).values(at=published.at - timedelta(seconds=1))
        )
    assert len(components.evidence.check_log().discrepancies) == 1


def test_no_honest_history_differs_from_its_log(components):
    pick = random.Random(7)

    def date():
        return pick.choice([None, None, clock(components, 0.1), clock(components, 3600)])

    def notice():
        return pick.choice([each.id for each in components.notices.newest(4)])

    def alias():
        catch(components, SIMBA, "a cub")
        for review in components.reviews.newest():
            components.reviews.add_alias(review.id, OFFICER, "Zimbolino")

    def publish():
        seen = pick.choice([PASSED, FAILED])
        components.releases.publish(MODEL, entries(components, verification=seen))

    changes = [
        lambda: upload(components, reference=str(pick.randrange(3)), effective_at=date()),
        lambda: upload(
            components, f"{KING}A,B,C{pick.random()}", replaces=notice(), effective_at=date()
        ),
        lambda: components.notices.withdraw(notice(), OFFICER),
        lambda: components.licences.grant("acme", SIMBA, OFFICER, ends_at=date()),
        lambda: [
            components.licences.revoke(each.id, OFFICER) for each in components.licences.all()
        ],
        lambda: components.releases.rollback(OFFICER),
        lambda: components.releases.retry(OFFICER),
        alias,
        publish,
    ]
    upload(components)
    for change in pick.choices(changes, [3, 4, 1, 2, 1, 1, 1, 1, 2], k=60):
        with suppress(Refusal):
            change()
    sleep_until(components, clock(components, 0.1))
    components.policies.current()
    log = components.evidence.check_log()
    assert log.verdict.intact and log.verdict.entries > 40 and log.discrepancies == ()
