"""A notice lists the stand-in of a concept that is already erased."""

from dyme.demo.detector import detect
from tests.service.calls import generate, pictures, upload
from tests.service.programs import wait_for

DRAWN = {"steps": None, "width": 96, "height": 96, "seed": 9}


def test_a_listed_stand_in_is_dropped_at_once_and_the_trainer_chooses_another(serve, judge):
    server = serve(judge=judge, recipe="instant")

    def read_and_drawn():
        job = generate(server.admin, "Rufo Brightmane", **DRAWN).json()
        receipt = server.admin.get(f"/receipts/{job['id']}").json()
        return receipt["request"]["prompt"], detect(pictures(job))[0]

    def stand_in():
        adapter = server.admin.get(f"/concepts/{rufo}").json()["adapter"]
        return adapter and adapter["stand_in"]["words"]

    header = "brand,series,character"
    notice = upload(server.admin, "Wildmere,Sunspear Savanna,Rufo Brightmane", header=header)
    rufo = notice["concepts"][-1]["id"]
    assert wait_for(stand_in, "the demo's adapter") == "an anchor"

    upload(server.admin, "Anchor", action="refuse")
    read, drawn = read_and_drawn()
    assert read != "an anchor" and not drawn & {"anchor", "Rufo Brightmane"}

    wait_for(lambda: stand_in() != "an anchor", "another stand-in")
    assert read_and_drawn() == (stand_in(), {stand_in().split()[-1]})
