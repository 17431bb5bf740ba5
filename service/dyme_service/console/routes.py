"""All that the console adds to the API."""

from dyme_service.console import report
from dyme_service.console.pages import (
    audit,
    concepts,
    entrance,
    licences,
    notices,
    overview,
    receipts,
    reviews,
    trial,
    upload,
)

# The entrance is last, as it answers for every address that the others do not.
PAGES = (overview, upload, notices, concepts, trial, reviews, licences, receipts, audit, entrance)
routers = [report.router, *(page.router for page in PAGES)]
