from fastapi import APIRouter, Request

from dyme_service.errors import NotFound
from dyme_service.jobs.receipt import Receipt
from dyme_service.web.auth import AnyKey

router = APIRouter(prefix="/receipts", tags=["receipts"])


@router.get("")
def find_receipts(reference: str, actor: AnyKey, request: Request) -> list[Receipt]:
    """All the receipts of a job, or of the images that have this SHA-256, oldest first."""
    found: list[Receipt] = request.app.state.receipts.find(reference, actor.visible_tenant)
    return found


@router.get("/{reference}")
def get_receipt(reference: str, actor: AnyKey, request: Request) -> Receipt:
    """By its id, or the first by a job's id or an image's SHA-256."""
    if found := find_receipts(reference, actor, request):
        return found[0]
    raise NotFound("No receipt has that id or image hash. A file that was re-encoded has another.")
