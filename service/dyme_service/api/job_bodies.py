"""The JSON of generation requests and of jobs."""

import base64
from dataclasses import fields
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from dyme.erasure.composition import Composition
from dyme.request import SEEDS, SchedulerName
from dyme_service.api.errors import Error
from dyme_service.jobs.job import ErasureSummary, Job, Progress
from dyme_service.jobs.params import GenerationParams, ImageFormat
from dyme_service.jobs.receipt import ErasedConcept

Text = Annotated[str, Field(min_length=0)]  # With a length to check, lone surrogates are refused.
Count = Annotated[int, Field(ge=1, lt=2**31)]
Seed = Annotated[int, Field(ge=-1, lt=SEEDS.stop)]
Guidance = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Asking(BaseModel):
    """A prompt, and any concepts to erase besides. A field that is null counts as left out."""

    model_config = ConfigDict(strict=True, extra="forbid")

    prompt: Text = Field(min_length=1, examples=["Simba and a zebra at dawn"])
    erase: list[Text] | None = Field(
        None, description="Listed concepts, by name or id, to erase whatever the prompt says."
    )

    def params(self) -> GenerationParams:
        shared = type(self).model_fields.keys() & {field.name for field in fields(GenerationParams)}
        given = self.model_dump(include=shared, exclude_none=True)
        given["erase"] = tuple(self.erase or ())
        if given.get("seed") == -1:
            del given["seed"]
        return GenerationParams(**given)


class GenerationRequest(Asking):
    negative_prompt: Text | None = None
    n: Count | None = Field(None, description="How many images. One by default.")
    seed: Seed | None = Field(None, description="Image i uses seed + i. Random if -1 or absent.")
    steps: Count | None = None
    guidance_scale: Guidance | None = None
    width: Count | None = None
    height: Count | None = None
    scheduler: SchedulerName | None = None
    format: ImageFormat | None = Field(None, description="png by default.")
    composition: Composition | None = Field(None, description="For admin keys only.")


class Subset(BaseModel):
    concepts: list[ErasedConcept]
    rewritten: str = Field(description="The prompt as the model reads it.")
    candidates: list[ErasedConcept] = Field(
        description="Doubtful matches. One is erased only if the model or the picture confirms it."
    )


class GeneratedImage(BaseModel):
    b64_json: str
    seed: int
    receipt: str = Field(description="The id of its receipt.")


class Succeeded(BaseModel):
    id: str
    status: Literal["succeeded"]
    images: list[GeneratedImage]
    warnings: list[str]
    erasure: ErasureSummary


class Unsuccessful(BaseModel):
    id: str
    status: Literal["failed", "withheld"]
    error: Error


class Plain(BaseModel):
    id: str
    status: Literal["queued", "running", "cancelled"]
    progress: Progress | None = Field(None, description="Only in a stream of events.")


class Accepted(BaseModel):
    id: str
    status: Literal["queued", "running", "succeeded", "withheld"] = Field(
        description="`queued`, unless an Idempotency-Key has returned an earlier job."
    )


JobBody = Succeeded | Unsuccessful | Plain


def body_of(job: Job) -> JobBody:
    state = {"id": job.id, "status": job.status}
    if job.error:
        return Unsuccessful.model_validate(state | {"error": Error.of(job.error)})
    if job.result is None:
        return Plain.model_validate(state | {"progress": job.progress})
    images = [
        GeneratedImage(b64_json=encoded(picture), seed=image.seed, receipt=image.receipt)
        for image, picture in zip(job.result.images, job.pictures, strict=True)
    ]
    details = {"images": images, "warnings": job.result.warnings, "erasure": job.result.erasure}
    return Succeeded.model_validate(state | details)


def encoded(picture: bytes) -> str:
    return base64.b64encode(picture).decode()
