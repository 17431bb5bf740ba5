"""A check's hits are reviewed, and a review corrects the demo's real judge."""

import io
from pathlib import Path

import pytest
from PIL import Image
from sqlalchemy import select, update

from dyme import demo
from dyme.demo.catalogue import characters
from dyme_service.db.tables import jobs, reviews
from tests.references import ZEBRA, saved, sprite
from tests.service.calls import generate, key_for, refusal, upload
from tests.service.checks.test_check import check, found, resaved
from tests.service.console.visitor import Visitor, catch, new_key
from tests.service.programs import wait_for

LION, _, GIRAFFE, *_ = (character.name for character in characters())


def drawing(name):
    backdrop = Image.new("RGBA", (96, 96), "lightgrey")
    backdrop.alpha_composite(sprite(name).convert("RGBA"), (32, 32))
    return backdrop.convert("RGB")


def picture(name):
    return saved(drawing(name))


@pytest.fixture
def start(serve, judge):
    def checking(**settings):
        server = serve(model="none", judge=judge, **settings)
        upload(server.admin, LION, GIRAFFE)
        return server

    return checking


@pytest.fixture
def server(start):
    return start()


def reviewed(client, file, **form):
    """Check a picture that shows one concept, and give its review's address."""
    (review,) = check(client, file, **form).json()["reviews"]
    return f"/reviews/{review}"


def not_this(client, review):
    return client.post(f"{review}/dismiss", json={"not_this": True})


def stored(server, *columns):
    with server.components.database.read() as tx:
        return [tuple(row) for row in tx.execute(select(*columns))]


def logged(server):
    entries = reversed(server.admin.get("/audit").json())
    return [entry["action"] for entry in entries if entry["action"].startswith("review")]


def test_a_hit_is_reviewed_by_its_embedding_and_receipt_and_the_picture_is_gone(server):
    shop = key_for(server, tenant="shop")
    assert check(shop, picture("zebra"), prompt=LION, review=True).json()["reviews"] == []
    _, last = (check(shop, picture(LION)).json() for _ in range(2))
    (review,) = server.admin.get("/reviews?source=check&tenant=shop").json()
    assert (review["name"], review["times"], review["receipt"]) == (LION, 2, last["receipt"])
    assert (last["reviews"], last["picture_kept_until"]) == ([review["id"]], None)
    assert server.admin.get("/reviews?source=guard").json() == []

    assert server.admin.get(f"/reviews/{review['id']}/picture").status_code == 404
    ((kept, embedding),) = stored(server, reviews.c.picture, reviews.c.embedding)
    assert kept is None and embedding
    assert not [*Path(server.settings.images_url).glob("checks/*/*"), *stored(server, jobs.c.id)]

    server.admin.post(f"/reviews/{review['id']}/dismiss")
    assert stored(server, reviews.c.embedding) == [(None,)]
    assert found(check(shop, picture(LION))) == [(LION, "picture")]


def test_a_picture_that_was_sent_for_review_is_kept_until_the_stated_time(start):
    server = start(keep_review_seconds=3600)
    body = check(server.admin, picture(LION), review=True).json()
    check(server.admin, picture(LION))
    (review,) = server.admin.get("/reviews").json()
    assert review["picture_kept_until"] == body["picture_kept_until"] is not None
    assert [round(96 * edge) for edge in review["region"]] == body["concepts"][0]["box"]
    address = f"/reviews/{review['id']}"
    assert Image.open(io.BytesIO(server.admin.get(f"{address}/picture").content)).size == (96, 96)

    brief = start(keep_review_seconds=1)
    address = reviewed(brief.admin, picture(LION), review=True)
    wait_for(lambda: stored(brief, reviews.c.picture) == [(None,)], "the picture's deletion", 30)
    assert brief.admin.get(f"{address}/picture").status_code == 404
    assert not_this(brief.admin, address).status_code == 200


def test_not_this_clears_pictures_like_it_for_every_tenant_until_it_is_undone(start, database_url):
    server = start(database=database_url)
    shop, officer = key_for(server, tenant="shop"), key_for(server, "compliance")
    review = reviewed(key_for(server, tenant="other"), picture(LION), review=True)
    closed = not_this(officer, review).json()
    assert (closed["status"], closed["correction"]) == ("dismissed", "not_this")
    assert not closed["has_picture"] and refusal(not_this(officer, review)) == (409, "conflict")
    assert found(check(shop, resaved(picture(LION), 2))) == []
    assert found(check(shop, picture(GIRAFFE), prompt=LION)) == [
        (LION, "name"),
        (GIRAFFE, "picture"),
    ]

    assert officer.post(f"{review}/undo").json()["status"] == "open"
    assert refusal(officer.post(f"{review}/undo")) == (409, "conflict")
    assert found(check(shop, resaved(picture(LION), 2))) == [(LION, "picture")]
    assert logged(server) == ["review.not_this", "review.undone"]
    assert server.admin.get("/audit/verify").json()["intact"]


def test_a_confirmed_picture_is_a_reference_that_follows_its_concept(server):
    def held(file):
        body = check(server.admin, file).json()
        fields = ("concepts", "by_references", "unsought")
        return [[each["id"] for each in body[field]] for field in fields]

    files = {"file": ("a.csv", "name,kind,pictures\nDegas,style,a.png")}
    notice = server.admin.post("/takedowns", files=files | {"pictures": ("a.png", ZEBRA)}).json()
    review = reviewed(server.admin, picture("zebra"))
    assert server.admin.post(f"{review}/confirm").json()["status"] == "confirmed"
    moved = upload(
        server.admin, "Estate,Degas,style", header="brand,name,kind", replaces=notice["id"]
    )
    degas = ["estate/degas"]
    assert held(resaved(picture("zebra"), 2)) == [degas, degas, []]
    assert held(picture("cactus")) == [[], degas, []]

    wrong = reviewed(server.admin, resaved(picture("zebra"), 3))
    not_this(server.admin, wrong)
    assert held(resaved(picture("zebra"), 3)) == [[], degas, []]
    server.admin.post(f"{wrong}/undo")

    auditor = Visitor(server, new_key(server, "auditor"))
    for page in ("concepts/estate/degas", f"notices/{moved['id']}/report"):
        text = auditor.open(f"/console/{page}").text
        assert "reference pictures alone" in text and "1 reviewed picture confirmed" in text
    server.admin.post(f"{review}/undo")
    assert held(picture("zebra")) == [[], [], degas]
    assert "its words alone" in auditor.open("/console/concepts/estate/degas").text
    assert logged(server)[0] == "review.confirmed"


def test_a_near_miss_is_flagged_at_a_higher_rate_and_once_confirmed_at_the_usual_one(server):
    def is_near(file):
        return any(miss["score"] > 0.3 for miss in check(server.admin, file).json()["near"])

    blends = (Image.blend(drawing("zebra"), drawing(LION), n / 50) for n in range(10, 30))
    file = next(filter(is_near, map(saved, blends)))
    usual = check(server.admin, file).json()
    assert (usual["verdict"], usual["false_alarms"]) == ("clear", 0.01)
    assert usual["near"][0]["score"] <= 1 and usual["reviews"] == []
    loose = check(server.admin, file, false_alarms=0.9).json()
    assert (loose["concepts"][0]["id"], loose["false_alarms"]) == (usual["near"][0]["id"], 0.9)
    assert check(server.admin, file).json()["verdict"] == "clear"
    for review in loose["reviews"]:
        server.admin.post(f"/reviews/{review}/confirm")
    assert check(server.admin, file).json()["verdict"] == "listed"


def test_a_rate_that_is_no_share_is_refused(server):
    for field, value in [*(("false_alarms", v) for v in (0, 1, "nan", "x")), ("review", "maybe")]:
        reply = check(server.admin, picture(LION), **{field: value})
        assert (reply.status_code, reply.json()["error"]["param"]) == (400, field)


def test_a_correction_by_another_judge_cannot_be_made_and_an_old_picture_is_embedded_again(
    serve, judge, tmp_path
):
    api = serve(roles=(), model="none", data=tmp_path)
    upload(api.admin, LION)
    for prompt in ("corrected", "open"):
        catch(api.components, "rufo-brightmane", prompt, image=drawing(LION))
    still_open, corrected = (f"/reviews/{r['id']}" for r in api.admin.get("/reviews").json())
    assert not_this(api.admin, corrected).is_success

    server = serve(model="none", judge=judge, data=tmp_path)
    assert found(check(server.admin, picture(LION))) == [(LION, "picture")]
    assert "another judge" in server.client().get("/readyz").json()["warnings"][0]
    officer = Visitor(server, new_key(server, "compliance"))
    assert "This has no effect" in officer.open("/console/reviews?status=not_this").text
    server.admin.post(f"{corrected}/undo")
    assert refusal(not_this(server.admin, corrected)) == (409, "conflict")
    wait_for(lambda: not_this(server.admin, still_open).is_success, "its new embedding", 30)


def test_an_embedding_that_was_swapped_in_the_database_is_not_used_and_is_reported(start, tmp_path):
    server = start(data=tmp_path)
    reviewed(server.admin, picture(LION))
    ((lions,),) = stored(server, reviews.c.embedding)
    review = reviewed(server.admin, picture(GIRAFFE))
    with server.components.database.write() as tx:
        swapped = {"embedding": lions, "concept": "rufo-brightmane"}
        tx.execute(update(reviews).filter_by(name=GIRAFFE).values(swapped))
    not_this(server.admin, review)
    assert found(check(server.admin, picture(LION))) == [(LION, "picture")]
    assert "stored embedding" in server.admin.get("/audit/verify").json()["discrepancies"][0]


def test_an_officer_corrects_and_undoes_in_the_console(server):
    check(key_for(server, tenant="shop"), picture(LION), review=True)
    officer = Visitor(server, new_key(server, "compliance")).open("/console/reviews")
    assert "The picture is deleted on" in officer.text and "Preview as" not in officer.text
    assert "A small copy was kept" in officer.press("The check’s receipt").text
    auditor = Visitor(server, new_key(server, "auditor")).open("/console/reviews")
    assert LION in auditor.text and "Not this concept" not in auditor.page.controls

    for button, tab, verdict in [
        ("Not this concept", "Not this", "clear"),
        ("Confirm", "Confirmed", "listed"),
    ]:
        officer.open("/console/reviews").press(button)
        assert check(server.admin, picture(LION)).json()["verdict"] == verdict
        assert "open again" in officer.press(tab).press("Undo").text
    assert "Picture marked as a false alarm" in officer.open("/console/audit?search=rufo").text


def test_the_guard_obeys_corrections_and_a_stored_picture_is_looked_at_again(serve, judge):
    server = serve(roles=["generate"], judge=judge, concepts=demo.CONCEPTS)
    second_name = next(entry.second_name for entry in characters() if entry.second_name)
    full = {"steps": None, "width": None, "height": None, "seed": 0}
    assert generate(server.admin, second_name, **full).json()["erasure"]["guard"] == "retried"
    first = server.admin.get("/reviews").json()[-1]
    not_this(server.admin, review := f"/reviews/{first['id']}")
    job = generate(server.admin, second_name, **full).json()
    assert job["erasure"]["guard"] == "passed"
    assert server.admin.get(f"/jobs/{job['id']}").json()["status"] == "succeeded"
    server.admin.post(f"{review}/undo")
    assert server.admin.get(f"/jobs/{job['id']}").json()["status"] == "withheld"
