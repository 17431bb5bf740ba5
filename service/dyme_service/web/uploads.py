"""The reference pictures of a multipart form, for the API and the console alike."""

from typing import Annotated

from fastapi import File, UploadFile

from dyme.concepts.lists import ListLimits
from dyme.concepts.lists.references import ReferencePicture
from dyme_service.policy.notices.pictures import read_uploaded
from dyme_service.web.body_limit import Carries

carries_notice = Carries(lists=1, pictures=4)
PictureFiles = Annotated[
    list[UploadFile] | None, File(description="The files that the list's `pictures` column names.")
]


def pictures_in(files: list[UploadFile] | None, limits: ListLimits) -> tuple[ReferencePicture, ...]:
    """A browser sends one file with no name when none was chosen."""
    return read_uploaded([(f.filename, f.file) for f in files or () if f.filename], limits)
