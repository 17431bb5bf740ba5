"""A stand-in for the Hugging Face hub, inside this process. No request leaves it."""

import hashlib
import re
from contextlib import contextmanager
from unittest import mock

import httpx2
from huggingface_hub import constants, set_client_factory
from huggingface_hub.utils._http import default_client_factory

COMMIT = "c0ffee" * 6 + "c0de"


@contextmanager
def hub(cache, repositories, gated=()):
    """Serves folders by their repository's id, and gives the list of files that are downloaded."""
    downloads = []

    def answer(request):
        api, name, rest = re.fullmatch(
            "(/api/models)?/([^/]+/[^/]+)(.*)", request.url.path
        ).groups()
        if name in gated:
            return httpx2.Response(401, headers={"X-Error-Code": "GatedRepo"})
        if name not in repositories:
            return httpx2.Response(404, headers={"X-Error-Code": "RepoNotFound"})
        folder = repositories[name]
        files = {str(f.relative_to(folder)): f for f in folder.rglob("*") if f.is_file()}
        if api and rest.startswith("/tree"):
            tree = [
                {"type": "file", "path": path, "size": f.stat().st_size, "oid": _hash(f)}
                for path, f in files.items()
            ]
            return httpx2.Response(200, json=tree)
        if api:
            siblings = [{"rfilename": path} for path in files]
            return httpx2.Response(200, json={"id": name, "sha": COMMIT, "siblings": siblings})
        if (path := rest.split("/", 3)[3]) not in files:
            return httpx2.Response(404, headers={"X-Error-Code": "EntryNotFound"})
        downloads.extend([path] * (request.method == "GET"))
        headers = {"X-Repo-Commit": COMMIT, "ETag": _hash(files[path])}
        return httpx2.Response(200, headers=headers, content=files[path].read_bytes())

    set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(answer)))
    try:
        with mock.patch.multiple(constants, HF_HUB_CACHE=str(cache), HF_HUB_OFFLINE=False):
            yield downloads
    finally:
        set_client_factory(default_client_factory)


def _hash(file):
    return hashlib.sha1(file.read_bytes()).hexdigest()
