"""The doctor's checks of the database, the stores and Redis. They create and migrate nothing."""

import asyncio
import os
import tempfile
from contextlib import aclosing, closing
from pathlib import Path

from redis import RedisError

from dyme_adapters.bucket import ROOM, Bucket
from dyme_adapters.errors import DymeError, StoreError
from dyme_service.db import migrations
from dyme_service.db.database import Database, DatabaseUnavailable
from dyme_service.doctor.diagnosis import Diagnosis
from dyme_service.jobs.job import GENERATE
from dyme_service.jobs.wakeups import Wakeups
from dyme_service.settings import Settings
from dyme_service.workers.upstream import Upstream


def check_database(url: str) -> Diagnosis:
    with closing(Database(url, read_only=True)) as database:
        if file := database.file:
            _try_folder(file.parent, "--data")
            if file.exists() and not os.access(file, os.W_OK):
                raise DymeError(f"{file} is read-only for this user. Change its owner or its mode.")
        try:
            current, newest = database.revision(), migrations.revisions()[0]
        except DatabaseUnavailable as error:
            raise DymeError(f"{error}. Check --database, and that it is running.") from error
    if current is None:
        return Diagnosis("ok", f"{url} is new. The first start sets it up.")
    if current == newest:
        return Diagnosis("ok", f"{url}, at migration {current}.")
    advice = f"The next start takes it to {newest} for good: back it up first."
    return Diagnosis("warn", f"{url} is at migration {current}. {advice}")


def check_bucket(location: str, option: str) -> Diagnosis:
    if "://" not in location:
        _try_folder(Path(location).expanduser(), option)
        if Bucket(location, create=False).is_absent:
            return Diagnosis("ok", f"{location} is new. The first start makes it.")
    else:
        _try_bucket(Bucket(location), option)
    return Diagnosis("ok", f"{location} can be read and written.")


def check_redis(url: str | None) -> Diagnosis:
    if not url:
        return Diagnosis("skip", "No --redis: `dyme serve` runs its own workers.")

    async def count() -> int:
        async with (wakeups := Wakeups(url)).connected():
            return await wakeups.outstanding(GENERATE)

    try:
        return Diagnosis("ok", f"{url} answers. Jobs queued or running: {asyncio.run(count())}.")
    except (RedisError, TimeoutError, ValueError) as error:
        cause = str(error).rstrip(".") or "it does not answer"
        advice = "Check --redis, and that it is running."
        raise DymeError(f"{url} cannot be used: {cause}. {advice}") from error


def check_upstream(settings: Settings) -> Diagnosis:
    async def ask() -> list[str]:
        async with aclosing(Upstream(settings)) as upstream:
            return await upstream.models()

    try:
        models = asyncio.run(ask())
    except DymeError as error:
        advice = "Check DYME_UPSTREAM_KEY, and that --upstream is the URL that ends in /v1."
        raise DymeError(f"{str(error).rstrip('.')}. {advice}") from error
    if settings.upstream_model and settings.upstream_model not in models:
        return Diagnosis("warn", f'It answers, but lists no model "{settings.upstream_model}".')
    return Diagnosis("ok", "It answers, and takes the key.")


def _try_folder(folder: Path, option: str) -> None:
    """Raise unless a folder, or its nearest existing parent, can be read and written."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if nearest == folder:
            next(folder.iterdir(), None)
        with tempfile.TemporaryFile(dir=nearest) as probe:
            probe.write(bytes(ROOM))
    except OSError as error:
        advice = f"Let this user read and write there, make room, or give another {option}."
        raise DymeError(f"{folder} cannot be used: {error.strerror}. {advice}") from error


def _try_bucket(bucket: Bucket, option: str) -> None:
    """Raise unless a bucket can be listed, and an empty object written, read and deleted."""
    try:
        bucket.keys("doctor")
        bucket.check_writable()
    except StoreError as error:
        advice = f"Check {option} and the AWS_* variables: dyme lists, gets, puts and deletes."
        raise DymeError(f"{str(error)[:400]}. {advice}") from error
