"""The receipts page: whether a picture was made here, and what was erased from it."""

import hashlib

from fastapi import Response, UploadFile

from dyme_service.console.context import Anyone, go
from dyme_service.console.paging import PageNumber, page_of
from dyme_service.console.routing import console_router
from dyme_service.web.body_limit import Carries
from dyme_service.web.dependencies import ReceiptsDep

router = console_router("/receipts")


@router.get("")
def find_receipts(
    context: Anyone, receipts: ReceiptsDep, reference: str = "", page: PageNumber = 1
) -> Response:
    found = receipts.find(reference, context.actor)
    return context.page("receipts.html", reference=reference.strip(), page=page_of(found, page, 10))


@router.post("")
@Carries(pictures=1)
def find_by_picture(context: Anyone, picture: UploadFile) -> Response:
    """Find a picture's receipts by its hash. The file is neither decoded nor kept."""
    return go("/receipts", reference=hashlib.sha256(picture.file.read()).hexdigest())
