"""The routes that find receipts."""

from fastapi import APIRouter

from dyme_service.errors import NotFound
from dyme_service.jobs.receipt import Receipt
from dyme_service.web.auth import AnyKey
from dyme_service.web.dependencies import ReceiptsDep

router = APIRouter(prefix="/receipts", tags=["receipts"])


@router.get("")
def find_receipts(reference: str, actor: AnyKey, receipts: ReceiptsDep) -> list[Receipt]:
    """All the receipts of a job, or of the images that have this SHA-256, oldest first."""
    return receipts.find(reference, actor.visible_tenant)


@router.get("/{reference}")
def get_receipt(reference: str, actor: AnyKey, receipts: ReceiptsDep) -> Receipt:
    """Get a receipt by its id, or the first one by a job's id or an image's SHA-256."""
    if found := receipts.find(reference, actor.visible_tenant):
        return found[0]
    raise NotFound("No receipt has that id or image hash. A file that was re-encoded has another.")
