"""A job's input pictures. They are stored in the job's folder, and so expire with it."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from weakref import WeakValueDictionary

from dyme.inputs import InputPicture
from dyme.pictures import read_picture
from dyme.request import Edit, ModelFacts
from dyme_adapters.bucket import Bucket
from dyme_adapters.errors import StoreError
from dyme_service.jobs.job import Job
from dyme_service.jobs.params import most_pixels
from dyme_service.settings import Settings

Files = Mapping[str, bytes]
"""A request's pictures as they were sent, by their SHA-256."""


class InputStore:
    """Keeps the files that the API was sent, for whichever worker takes the job."""

    def __init__(self, bucket: Bucket, limits: Settings) -> None:
        self._bucket, self._limits = bucket, limits
        self._lock = threading.Lock()
        self._open = WeakValueDictionary[str, InputPicture]()

    def read(self, edit: Edit, files: Files) -> InputPicture:
        """Decode a request's pictures. Raises BadPicture or BadRequest."""
        limits = self._limits.picture_limits
        image = read_picture(files[edit.image], "image", limits)
        mask = read_picture(files[edit.mask], "mask", limits, alpha=True) if edit.mask else None
        return InputPicture.of(edit, image, mask)

    def put(self, job_id: str, files: Files) -> None:
        for digest, data in files.items():
            self._bucket.put(_key(job_id, digest), data)

    def discard(self, job_id: str, files: Files) -> None:
        """Delete the files of a job that was not queued after all."""
        for digest in files:
            with suppress(StoreError):
                self._bucket.delete(_key(job_id, digest))

    def picture(self, job: Job, facts: ModelFacts) -> InputPicture:
        """A job's input at the size that is drawn. Its images share one decoding of it."""
        params, edit = job.params, job.params.edit
        assert edit
        with self._lock:
            if not (picture := self._open.get(job.id)):
                digests = filter(None, (edit.image, edit.mask))
                sent = self.read(edit, {d: self._bucket.get(_key(job.id, d)) for d in digests})
                most = most_pixels(facts, self._limits)
                picture = self._open[job.id] = sent.fitted(params.width, params.height, facts, most)
        return picture


def _key(job_id: str, digest: str) -> str:
    return f"{job_id}/input-{digest}"
