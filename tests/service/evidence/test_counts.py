"""A notice's evidence counts the requests and checks that named or showed its concepts."""

import asyncio
import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from alembic.migration import MigrationContext
from alembic.operations import Operations

from dyme_service.auth.actor import Actor
from dyme_service.receipts.repository import write_receipts
from tests.judges import FakeJudge
from tests.service import records
from tests.service.calls import generate, key_for, publish, upload
from tests.service.console.visitor import Page, Visitor, png
from tests.service.jobs.test_receipts import receipt
from tests.service.records import OFFICER, SIMBA

CUSTOMER = Actor("key_2", "", "generator", "default")
UNDO_0011 = (
    "DROP TABLE outcome_counts",
    "ALTER TABLE checks DROP COLUMN tenant",
    "ALTER TABLE releases DROP COLUMN served_judged",
    "DELETE FROM receipt_concepts WHERE receipt_id IN (SELECT id FROM checks)",
)
RELEASED = Path(__file__).parents[2] / "released/0.2.0/data"


class Judge(FakeJudge):
    """Sees the concepts that a test tells it to, one list of ids for each picture."""

    name = "told"

    def __init__(self):
        self.told = []

    def sees(self, picture, ids):
        return self.told.pop(0) if self.told else ()


def counts(server, notice):
    outcomes = server.admin.get(f"/takedowns/{notice['id']}/timeline").json()["outcomes"]
    return {" ".join((o["source"], o["found"], o["result"])): o["count"] for o in outcomes}


def stored_counts(components, notice):
    return {" ".join(o): n for o, n in components.evidence.timeline(notice).counts.items()}


def test_each_request_and_check_is_counted_once_by_what_became_of_it(serve, model):
    server = serve(roles=["generate"], judge=(judge := Judge()))
    admin, acme = server.admin, key_for(server, tenant="acme")
    generate(admin, "Quillon, before any notice")
    notice = upload(admin, "Quillon,", "Zorblat,", "Varnak,refuse", header="name,action")
    other = upload(admin, "Ombrix")
    publish(server, model, "Quillon", "Ombrix")
    server.components.licences.grant("acme", "Quillon", OFFICER)
    for prompt in ("Quillon", "Quillon and Ombrix", "Zorblat", "Varnak", "a zebra"):
        generate(admin, prompt, n=2)
    for judge.told in ([["quillon"]], [["varnak"]]):
        generate(admin, "a zebra")
    generate(acme, "Quillon")
    Visitor(server, server.admin_key).open("/console/try").press(
        "Make the picture", prompt="Varnak"
    )
    for client, prompt in [(admin, "Quillon and Varnak"), (acme, "Quillon"), (admin, "a zebra")]:
        client.post("/check", data={"prompt": prompt})
    judge.told = [["zorblat"]]
    admin.post("/check", files={"image": png("red")})
    admin.post(f"/takedowns/{notice['id']}/withdraw")
    generate(admin, "Quillon, after it")

    assert counts(server, other) == {"request named erased": 1}
    assert counts(server, notice) == {
        "request named erased": 2,
        "request named blocked": 1,
        "request named refused": 1,
        "request named licensed": 1,
        "request shown erased": 1,
        "request shown refused": 1,
        "check named listed": 1,
        "check named licensed": 1,
        "check shown listed": 1,
    }
    for path in (f"/takedowns/{notice['id']}/report", f"/console/notices/{notice['id']}"):
        text = Page(admin.get(path)).text
        assert "7 requests and 3 checks named or showed its concepts while it was in force" in text
        assert "A request that named one Drawn with it erased 2" in text


def test_an_upgrade_counts_and_indexes_the_receipts_that_were_already_stored(open_process):
    before = open_process()
    notice = records.upload(before)
    before.licences.grant("acme", SIMBA, OFFICER)
    for caller in (CUSTOMER, replace(CUSTOMER, tenant="acme")):
        asyncio.run(before.checks.check("Simba", None, caller))
    now = {"created_at": records.clock(before)}
    made = [receipt(1, SIMBA), receipt(2, SIMBA, **now), receipt(2, SIMBA, id="2-1", **now)]
    with before.database.write() as tx:
        write_receipts(tx, made)
        for statement in UNDO_0011:
            tx.exec_driver_sql(statement)
        with Operations.context(MigrationContext.configure(tx)):
            import_module("dyme_service.db.migrations.versions.0011_evidence").upgrade()

    after = open_process()
    assert stored_counts(after, notice) == {
        "request named erased": 1,
        "check named listed": 1,
        "check named licensed": 1,
    }
    assert len(after.receipts.about("Disney", OFFICER, 9, 0, "check")) == 2
    assert len(after.receipts.about("Simba", CUSTOMER, 9, 0, "check")) == 1


def test_a_released_folders_report_counts_its_receipts_and_says_what_is_missing(serve, tmp_path):
    server = serve(roles=(), data=shutil.copytree(RELEASED, tmp_path / "data"))
    notice, _ = server.admin.get("/takedowns").json()
    assert counts(server, notice) == {
        "request named erased": 3,
        "request named licensed": 1,
        "request shown erased": 1,
        "check named listed": 1,
        "check shown listed": 1,
    }
    text = Page(server.admin.get(f"/takedowns/{notice['id']}/report")).text
    assert "kept no record of refused requests" in text and "The whole log verified" in text
