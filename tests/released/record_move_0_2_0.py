"""Writes `0.2.0/move`: a name that left its licence and alias behind, for another claimant.

Run it from a checkout of release 0.2.0, with the folder to write as its argument.
"""

import sys
from pathlib import Path

from tests.service.console.visitor import catch
from tests.service.records import OFFICER, SIMBA, components_at, upload

folder = Path(sys.argv[1])
server = components_at(f"sqlite:///{folder / 'dyme.db'}", folder / "store")
first = upload(server, claimant="Disney")
server.licences.grant("acme", SIMBA, OFFICER)
catch(server, SIMBA, "a cub")
server.reviews.add_alias(server.reviews.newest()[0].id, OFFICER, "Kopazu")
upload(server, "brand,character\nPixar,Simba", replaces=first.id)
upload(server, claimant="Rival")
server.database.close()
