"""Did we make this picture, and what was erased from it?"""

import hashlib

from fastapi import Response, UploadFile

from dyme_service.console.paging import PageNumber, page_of
from dyme_service.console.routing import console_router
from dyme_service.console.visit import Anyone, go

router = console_router("/receipts")


@router.get("")
def find_receipts(visit: Anyone, reference: str = "", page: PageNumber = 1) -> Response:
    found = visit.services.receipts.find(reference, visit.actor.horizon)
    return visit.page("receipts.html", reference=reference.strip(), page=page_of(found, page, 10))


@router.post("")
def find_by_picture(visit: Anyone, picture: UploadFile) -> Response:
    """The file is hashed, and is neither opened as a picture nor kept."""
    return go("/receipts", reference=hashlib.sha256(picture.file.read()).hexdigest())
