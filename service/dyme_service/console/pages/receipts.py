"""The receipts page: whether a picture was made here, and what was erased from it."""

import hashlib
from functools import partial
from typing import Annotated

from fastapi import Query, Response, UploadFile

from dyme_service.console.context import Anyone, go
from dyme_service.console.paging import PageNumber, page_from, page_of
from dyme_service.console.routing import console_router
from dyme_service.web.body_limit import Carries
from dyme_service.web.dependencies import LicencesDep, ReceiptsDep, ReleasesDep

ROWS = 10
router = console_router("/receipts")


@router.get("")
def find_receipts(
    context: Anyone,
    receipts: ReceiptsDep,
    releases: ReleasesDep,
    licences: LicencesDep,
    reference: str = "",
    concept: Annotated[str, Query(max_length=4000)] = "",
    page: PageNumber = 1,
) -> Response:
    reference, concept = reference.strip(), concept.strip()
    if concept:
        about = partial(receipts.about, concept, releases.hierarchy(), context.actor)
        found = page_from(about, page, ROWS)
    else:
        found = page_of(receipts.find(reference, context.actor), page, ROWS)
    held = {each.id: licences.held(each.tenant, each.created_at) for each in found.rows}
    return context.page(
        "receipts.html", reference=reference, concept=concept, page=found, held=held
    )


@router.post("")
@Carries(pictures=1)
def find_by_picture(context: Anyone, picture: UploadFile) -> Response:
    """Find a picture's receipts by its hash. The file is neither decoded nor kept."""
    return go("/receipts", reference=hashlib.sha256(picture.file.read()).hexdigest())
