"""Records a data folder of release 0.2.0: `python -m tests.released.record_0_2_0 FOLDER`.

Run it on the release's own code, once. What it wrote is never edited or recorded again.
"""

import base64
import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from dyme import demo
from tests.references import ZEBRA
from tests.service.programs import serving, wait_for

ERASED = """brand,series,character,aliases
Wildmere,Sunspear Savanna,Rufo Brightmane,King Rufo
Wildmere,Sunspear Savanna,Brundo,
"""
"""These concepts take the demo's adapters, with their calibrations and stand-ins."""
REFUSED = "name,action,pictures\nAnn Quillon,refuse,\nVarnak,refuse,varnak.png\n"
"""Varnak is known only by a picture of the demo's zebra."""
REQUESTS = {
    "licensed": ("licensee", "Rufo Brightmane"),
    "stand-in": ("public", "King Rufo"),
    "adapter": ("public", "Rufo Brightmane and a cactus"),
    "two names": ("public", "Rufo Brightmane, Brundo and a cactus"),
    "second name": ("public", "Zumbari and a cactus"),
}


def record(folder):
    data = folder / "data"
    # A server draws a bank into its store for any model but the demo, whose bank is bundled.
    shutil.copytree(demo.STORE / "banks", data / "store" / "banks")
    with serving("serve", "--data", data, "--recipe", "instant") as (server, admin):
        holders = {
            "admin": {"role": "admin"},
            "public": {"role": "generator"},
            "licensee": {"role": "generator", "tenant": "shop"},
        }
        keys = {n: _post(admin, "/keys", json={"name": n, **k})["key"] for n, k in holders.items()}
        recorded = _use({holder: server.client(key) for holder, key in keys.items()})
    (folder / "recorded.json").write_text(json.dumps({"keys": keys, **recorded}, indent=1) + "\n")
    with closing(sqlite3.connect(data / "dyme.db")) as database:
        database.execute("VACUUM")


def _post(client, path, **body):
    return client.post(path, **body).raise_for_status().json()


def _use(clients):
    admin, public = clients["admin"], clients["public"]
    files = {"file": ("refused.csv", REFUSED), "pictures": ("varnak.png", ZEBRA)}
    _post(admin, "/takedowns", files=files)
    notice = _post(admin, "/takedowns", files={"file": ("erased.csv", ERASED)})["id"]
    wait_for(lambda: admin.get(f"/takedowns/{notice}/timeline").json()["erased_at"], "adapters")
    _post(admin, "/licences", json={"tenant": "shop", "concept": "Rufo Brightmane"})

    jobs = {}
    for case, (holder, prompt) in REQUESTS.items():
        request = {"prompt": prompt, "seed": 9}
        id = _post(clients[holder], "/generate", json=request)["id"]
        reply = clients[holder].get(f"/jobs/{id}").json()
        jobs[case] = {"holder": holder, "request": request, "reply": reply}
    rufo = base64.b64decode(jobs["licensed"]["reply"]["images"][0]["b64_json"])
    checks = [
        _post(public, "/check", files={"image": rufo}),
        _post(public, "/check", data={"prompt": "Ann Quillon and King Rufo"}),
    ]

    paths = ["/licences", "/takedowns", "/concepts", "/reviews", "/releases", "/audit"]
    paths += [f"/takedowns/{notice}/timeline", "/concepts/varnak"]
    paths += [f"/releases/{release['release_id']}" for release in admin.get("/releases").json()]
    paths += [f"/receipts/{job['reply']['id']}" for job in jobs.values()]
    paths += [f"/receipts/{check['receipt']}" for check in checks]
    replies = {path: admin.get(path).raise_for_status().json() for path in paths}
    return {"replies": replies, "jobs": jobs, "checks": checks}


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
