"""Reads the reference pictures uploaded with a takedown list, for the API and the console."""

import threading
from typing import Annotated

from fastapi import File, UploadFile

from dyme.concepts.lists import ListLimits
from dyme.concepts.lists.references import (
    ReferencePicture,
    file_key,
    read_reference,
    too_many_pictures,
)
from dyme.pictures import BadPicture
from dyme_service.db.schema import storable
from dyme_service.errors import Invalid
from dyme_service.web.body_limit import AcceptsFiles

accepts_notice_files = AcceptsFiles(lists=1, pictures=4)
PictureFiles = Annotated[
    list[UploadFile] | None, File(description="The files that the list's `pictures` column names.")
]
_decoding = threading.Lock()
"""Lets one reference picture be decoded at a time. They have no share in the budget of customers'
pictures, so that a takedown never waits behind those."""


def pictures_in(files: list[UploadFile] | None, limits: ListLimits) -> tuple[ReferencePicture, ...]:
    """Decode an upload's reference pictures. One bad file refuses them all, and is named."""
    # A browser sends one file with no name when none was chosen.
    chosen = [(each.filename, each.file) for each in files or () if each.filename]
    if len(chosen) > limits.max_pictures:
        raise too_many_pictures("The upload", limits)
    found: dict[str, ReferencePicture] = {}
    for name, file in chosen:
        try:
            data = file.read(limits.picture.max_bytes + 1)
            with _decoding:
                picture = read_reference(data, storable(name), limits.picture)
        except BadPicture as error:
            error.param = "pictures"
            raise
        if found.setdefault(file_key(picture.name), picture).digest != picture.digest:
            raise Invalid("pictures", f"{picture.name}: two pictures have this name. Rename one.")
    return tuple(found.values())
