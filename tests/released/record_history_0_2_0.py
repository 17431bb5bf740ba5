"""Writes `0.2.0/history`: a database and a store with every kind of change to a release.

Run it from a checkout of release 0.2.0, with the folder to write as its argument.
"""

import json
import sys
from dataclasses import asdict, replace
from pathlib import Path

from dyme_adapters.release import StandIn
from tests.service.records import (
    FAILED,
    MODEL,
    OFFICER,
    SIMBA,
    TIMON,
    components_at,
    entries,
    upload,
)

folder = Path(sys.argv[1])
server = components_at(f"sqlite:///{folder / 'dyme.db'}", folder / "store")
upload(server)
releases = server.releases
releases.publish(MODEL, entries(server, SIMBA))
releases.publish(MODEL, entries(server, TIMON, "disney", verification=FAILED))
releases.retry(OFFICER, [TIMON])
trained = entries(server, SIMBA, recipe="composed")[SIMBA]
releases.publish(MODEL, {SIMBA: replace(trained, stand_in=StandIn("a kite"))})
releases.retry(OFFICER)
releases.publish(MODEL, entries(server, TIMON))
releases.rollback(OFFICER)
recorded = [
    {"id": each.release_id, **asdict(releases.load(each.release_id))} for each in releases.history()
]
(folder / "releases.json").write_text(json.dumps(recorded) + "\n")
server.database.close()
