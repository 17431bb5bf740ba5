"""Records a release for the tests beside this file: `python -m tests.released.record FOLDER`.

Run it on the release's own code, once. What it wrote is never edited or recorded again.
"""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx

from tests.released.interface import describe
from tests.service.programs import DYME, Dyme, Redis, wait_for

LIST = "brand,character,aliases,kind\nPaddock,zebra,Stripey,object\n"
LATER = "name,kind\npizza,object\n"
REQUEST = {"prompt": "a zebra", "seed": 7, "steps": 12, "scheduler": "ddim"}


def record(folder):
    data = folder / "data"
    folder.mkdir()
    (folder / "offered.csv").write_text(LIST)
    _dyme("train", "--concepts", folder / "offered.csv", "--data", data, "--recipe", "instant")
    _dyme("adapters", "export", "--data", data, "--out", folder / "export")
    options = ["--data", data, "--recipe", "instant"]
    with Dyme("serve", *options, variables={"DYME_ADMIN_KEY": "recording"}) as server:
        api = httpx.Client(base_url=server.start().url, timeout=600)
        api.headers["authorization"] = "Bearer recording"
        api.event_hooks = {"response": [httpx.Response.raise_for_status]}
        recorded = _use(api)
        interface = describe(api.get("/openapi.json").json())
    with Redis() as redis:  # A server with --redis has no worker, so its job stays in the queue.
        options += ["--redis", redis.start().url]
        with Dyme("serve", *options, probe="/healthz") as server:
            key = recorded["keys"]["public"]
            headers = {"authorization": f"Bearer {key}", "prefer": "respond-async"}
            reply = httpx.post(f"{server.start().url}/generate", json=REQUEST, headers=headers)
            recorded["queued"] = reply.json()["id"]
    (folder / "recorded.json").write_text(json.dumps(recorded, indent=1) + "\n")
    (folder / "interface.txt").write_text("".join(f"{line}\n" for line in sorted(interface)))
    with closing(sqlite3.connect(data / "dyme.db")) as database:
        database.execute("VACUUM")


def _dyme(*arguments):
    subprocess.run([sys.executable, *DYME, *map(str, arguments)], check=True)


def _use(api):
    holders = {
        "admin": {"role": "admin"},
        "public": {"role": "generator"},
        "licensee": {"role": "generator", "tenant": "shop", "rate_limit": 600},
        "revoked": {"role": "generator"},
    }
    keys = {n: api.post("/keys", json={"name": n, **key}).json() for n, key in holders.items()}
    api.delete(f"/keys/{keys['revoked']['id']}")

    def upload(text, **fields):
        reply = api.post("/takedowns", files={"file": ("list.csv", text)}, data=fields)
        return reply.json()["id"]

    def generate(holder):
        headers = {"authorization": f"Bearer {keys[holder]['key']}"}
        return api.post("/generate", json=REQUEST, headers=headers).json()["id"]

    notices = [upload(LIST, reference="DMCA-1", claimant="Paddock Ltd"), upload(LATER)]
    wait_for(lambda: len(api.get("/releases").json()) == 2, "both adapters", 600)
    api.post(f"/takedowns/{notices[1]}/withdraw")
    licence = {"tenant": "shop", "concept": "Paddock", "ends_at": "2999-01-01T00:00:00Z"}
    api.post("/licences", json=licence)
    jobs = {holder: generate(holder) for holder in ("public", "licensee")}

    paths = ["/keys", "/licences", "/releases", "/takedowns", "/concepts", "/audit"]
    paths += [f"/takedowns/{notice}/timeline" for notice in notices]
    paths += [f"/releases/{release['release_id']}" for release in api.get("/releases").json()]
    paths += [f"/receipts/{job}" for job in jobs.values()]
    replies = {path: api.get(path).json() for path in paths}
    finished = {
        holder: api.get(f"/jobs/{job}", headers={"authorization": f"Bearer {keys[holder]['key']}"})
        for holder, job in jobs.items()
    }
    return {
        "keys": {holder: key["key"] for holder, key in keys.items()},
        "request": REQUEST,
        "replies": replies,
        "jobs": {holder: reply.json() for holder, reply in finished.items()},
    }


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
