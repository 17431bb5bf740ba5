"""POST /v1/images/edits: img2img and inpainting, as OpenAI's SDK asks for them."""

import asyncio
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response, UploadFile
from pydantic import ConfigDict, Field, model_validator

from dyme.errors import BadRequest
from dyme.request import Edit
from dyme_service.api.job_bodies import Strength, edit_of
from dyme_service.api.openai import IMAGES_REPLY, Images, ImagesCallDep, ImagesRequest
from dyme_service.jobs.inputs import Files
from dyme_service.web.body_limit import AcceptsFiles

router = APIRouter(prefix="/v1/images", tags=["OpenAI"])


class EditRequest(ImagesRequest):
    """OpenAI's image edit request: a multipart form with the picture and an optional mask."""

    model_config = ConfigDict(strict=False)

    image: list[UploadFile] = Field(min_length=1, max_length=1, description="The picture to edit.")
    mask: UploadFile | None = Field(
        None, description="Its transparent part is redrawn or, if it has none, its white part."
    )
    strength: Strength | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_brackets(cls, form: dict[str, Any]) -> dict[str, Any]:
        """Rebuild list fields, which OpenAI's SDK sends as `erase[]` and `loras[][name]`."""
        if not form:
            raise BadRequest("image", "must be a file in a multipart form. No URL is fetched.")
        lists = {k: v if isinstance(v, list) else [v] for k, v in form.items() if "[]" in k}
        fields = {key: value for key, value in form.items() if key not in lists}
        names, scales = lists.pop("loras[][name]", []), lists.pop("loras[][scale]", [])
        if len(scales) not in (0, len(names)):
            raise BadRequest(
                "loras", "must each have a scale, if one has: a form cannot say which."
            )
        if names:
            pairs = zip(names, scales or [None] * len(names), strict=True)
            fields["loras"] = [{"name": name, "scale": scale} for name, scale in pairs]
        return fields | {key.removesuffix("[]"): items for key, items in lists.items()}

    def edit(self) -> tuple[Edit, Files]:
        """Read the uploads. With no mask, the image's transparent part is redrawn, if any."""
        image, mask = self.image[0].file.read(), self.mask.file.read() if self.mask else None
        edit, files = edit_of(image, mask, self.strength)
        return replace(edit, marked_by="transparency"), files


@router.post("/edits", **IMAGES_REPLY)
@AcceptsFiles(pictures=2)
async def edit_images(
    body: Annotated[EditRequest, Form(media_type="multipart/form-data")], call: ImagesCallDep
) -> Images | Response:
    """Redraw a picture, or its masked part. Any listed concept in it is redrawn from noise."""
    edit, files = await asyncio.to_thread(body.edit)
    return await call.answer(body, edit, files)
