"""Customers' pictures are deleted even when their job's row was never written, or was lost."""

import base64
import os

from dyme_adapters.bucket import Bucket
from dyme_service.receipts.images import upload_key
from tests.references import ZEBRA
from tests.service.calls import submit
from tests.service.programs import wait_for

JOB, DIGEST = "a" * 32, "b" * 64


def test_a_restart_deletes_old_files_with_no_job_and_nothing_else(serve, tmp_path):
    def files():
        return {path for path in (tmp_path / "images").rglob("*") if path.is_file()}

    def leave(key):
        (path := tmp_path / "images" / key).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(ZEBRA)
        return path

    first = serve(roles=(), data=tmp_path)
    submit(first.admin, "a zebra", image=base64.b64encode(ZEBRA).decode())
    (waiting,) = (tmp_path / "images").glob("*/input-*")
    left = [f"{JOB}/input-{DIGEST}", f"{JOB}/{DIGEST}.png", upload_key(DIGEST)]
    orphans = {*map(leave, [*left, f"{JOB}/input-{DIGEST}#1"])}  # The last is a torn write.
    kept = {waiting, leave("operator/notes.png")}
    for path in orphans | kept:
        os.utime(path, (0, 0))
    kept.add(leave(f"{'c' * 32}/input-{DIGEST}"))  # Its job is about to be queued.
    serve(roles=(), data=tmp_path)
    wait_for(lambda: not files() & orphans, "the files to go", 30)
    assert files() >= kept


def test_a_bucket_loses_the_inputs_of_jobs_that_a_restored_database_lacks(serve, s3_url):
    lost = serve(roles=(), images=s3_url)
    job = submit(lost.admin, "a zebra", image=base64.b64encode(ZEBRA).decode())
    lost.components.images.delete_orphans(0)
    assert Bucket(s3_url).keys(job)
    serve(roles=(), images=s3_url, keep_seconds=1)
    wait_for(lambda: not Bucket(s3_url).keys(job), "the input to go", 30)
