"""Finding receipts by concept, and deleting their prompts."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from dyme.erasure.plan import Contrast, Plan, ReplacedWords
from dyme.request import Request
from dyme_service.auth.actor import Actor
from dyme_service.db.tables import receipts
from dyme_service.jobs.job import ErasedConcept
from dyme_service.jobs.records import to_record
from dyme_service.receipts.receipt import LicensedConcept, Receipt, SeenConcept
from dyme_service.receipts.repository import expire_prompts, write_receipts
from tests.service.calls import key_for
from tests.service.console.visitor import Page, catch
from tests.service.db.earlier import start_as
from tests.service.programs import wait_for
from tests.service.records import OFFICER, SIMBA, TIMON, upload

PROMPT = "my secret\0 Simba"


def receipt(number, *erased, **facts):
    made = Receipt(
        id=f"{number}-0",
        job_id=f"{number}",
        created_at=datetime.now(UTC) - timedelta(days=10 - number),
        tenant="default",
        key_id="key_9",
        sha256="0",
        prompt=PROMPT,
        request=Request(PROMPT, "secret"),
        model="demo",
        fingerprint="f",
        concepts=tuple(ErasedConcept(id, id, "description", "secret") for id in erased),
        applied=erased,
        composition="additive",
        policy_version=1,
        release="r",
        guard="off",
        judge=None,
        warnings=(),
    )
    return replace(made, **facts)


def test_receipts_old_and_new_are_found_by_concept(database_url, open_process):
    old = receipt(1, SIMBA, TIMON)
    row = {name: getattr(old, name) for name in ("id", "job_id", "tenant", "sha256", "created_at")}
    start_as("0.1.0", database_url, [("receipts", row | {"record": to_record(old)})])
    components = open_process()
    upload(components, "brand,name,aliases\nOther,Simba,Cubby\n")
    licensed = (LicensedConcept(TIMON, "Timon", "name", "Timon", "lic_1", ""),)
    new = [
        receipt(2, SIMBA, "other/simba"),
        receipt(3, licensed=licensed, tenant="acme"),
        receipt(4, observed=(SeenConcept("other/simba", "Simba"),), guard="observed"),
    ]
    with components.database.write() as tx:
        write_receipts(tx, new)

    def found(concept, reader=OFFICER, offset=0):
        return [r.job_id for r in components.receipts.about(concept, reader, 9, offset)]

    assert components.receipts.find("1") == [old]
    assert (found("SIMBA"), found("Simba", offset=2)) == (["4", "2", "1"], ["1"])
    assert (found(SIMBA), found("Cubby")) == (["2", "1"], ["4", "2"])
    assert found("The Lion King") == found("disney") == ["3", "2", "1"]
    assert found("Disney", Actor("key_2", "", "generator", "acme")) == ["3"]
    assert found("%") == found("\0") == found("") == []
    counts = components.receipts.count(["off"], old.created_at, new[0].created_at)
    assert counts == {"off": 2}

    assert expire_prompts(components.database, 7.5 * 86400) is False
    assert [components.receipts.find(job)[0].prompt for job in "123"] == ["", "", PROMPT]
    assert found("Simba") == ["4", "2", "1"]


def test_receipts_are_found_by_the_aliases_of_a_concept_that_moved_and_was_lifted(components):
    notice = upload(components, "brand,name,aliases\nOld,Simba,Cubby")
    catch(components, "old/simba", "a cub")
    added = components.reviews.add_alias(components.reviews.newest()[0].id, OFFICER, "Kopazu")
    moved = upload(components, "brand,name,aliases\nNew,Simba,Cubby", replaces=notice.id)
    with components.database.write() as tx:
        write_receipts(tx, [receipt(1, "old/simba"), receipt(2, "new/simba"), receipt(3, SIMBA)])
    for id in (moved.id, added.notice_id):
        components.notices.withdraw(id, OFFICER)
    for alias in ("cubby", "Kopazu"):
        assert [r.job_id for r in components.receipts.about(alias, OFFICER, 9, 0)] == ["2", "1"]


def test_the_receipts_of_checks_are_found_by_concept_and_only_by_their_own_tenant(serve):
    server = serve(roles=())
    upload(server.components)
    acme, other = key_for(server, tenant="acme"), key_for(server, tenant="other")
    id, _ = (acme.post("/check", data={"prompt": p}).json()["receipt"] for p in ("Simba", "Timon"))
    with server.components.database.write() as tx:
        write_receipts(tx, [receipt(1, SIMBA)])

    def found(client, **query):
        return [r["id"] for r in client.get("/receipts", params=query).json()]

    assert found(acme, concept="simba", kind="check") == [id]
    assert found(other, concept="simba", kind="any") == []
    assert found(server.admin, concept="simba") == ["1-0"]
    assert found(server.admin, concept="simba", kind="any") == [id, "1-0"]
    text = Page(server.admin.get("/console/receipts?concept=Simba")).text
    assert text.index("Checked on") < text.index("Made here on")


def test_a_server_deletes_every_trace_of_a_prompt_once_its_time_is_over(serve):
    server = serve(roles=(), keep_prompt_seconds=0)
    components = server.components
    upload(components)
    catch(components, SIMBA, "a secret Zimbolino", words="Zimbolino")
    licensed = (LicensedConcept(TIMON, "Timon", "description", "secret", "lic_1", ""),)
    with components.database.write() as tx:
        write_receipts(tx, [receipt(1, SIMBA, licensed=licensed)])
    wait_for(lambda: components.receipts.find("1")[0].prompt_deleted_at, "the prompt to go")
    with components.database.read() as tx:
        assert "secret" not in json.dumps(tx.scalar(select(receipts.c.record)))
    assert [(review.prompt, review.alias) for review in components.reviews.newest()] == [("", None)]
    assert server.admin.get("/receipts?concept=Timon").json()[0]["concepts"][0]["id"] == SIMBA
    assert "prompt has been deleted" in server.admin.get("/console/receipts?reference=1").text


def test_a_receipts_page_says_how_each_concept_was_erased(serve):
    server = serve(roles=())
    under = [ErasedConcept(f"b/{n}", f"Zork{n}", "ancestor", "Brandt") for n in range(30)]
    named = [ErasedConcept(name.lower(), name, "name", name) for name in ("Simba", "Timon")]
    replaced = ReplacedWords("simba", "Simba", "a lion"), ReplacedWords("timon", "Timon", "")
    plan = Plan(Request("a lion"), (), (), replaced=replaced, contrast=Contrast("Simba", 1, 1))
    made = receipt(1, concepts=(*named, *under), applied=("b", "b/0", "simba", "timon"), plan=plan)
    with server.components.database.write() as tx:
        write_receipts(tx, [made])
    text = Page(server.admin.get("/console/receipts?concept=b")).text
    assert "The model read a lion in place of Simba" in text and "Timon were left out" in text
    assert "pushed away from what Simba would have drawn" in text
    assert "30 concepts under Brandt" in text and "Zork0, Zork1," in text
    assert "The adapters of 29 of them did not respond" in text
