"""The store on a folder, and the releases in it."""

import hashlib
from pathlib import Path

import pytest

from dyme_adapters.errors import AdapterRefused, NotStored, StoreError
from dyme_adapters.release import Entry, Release, Verification
from dyme_adapters.store import Corrupt, Store

MODEL, OTHER_MODEL = "a" * 64, "b" * 64


def entry(digest, status="passed"):
    verdict = Verification(status, ("additive",), ("additive", "fused"), images=8)
    return Entry(digest, "Pokémon", "instant", verdict, kind="character")


def file_of(store, name):
    (file,) = Path(store.bucket.location).rglob(f"{name}*")
    return file


def test_an_adapters_file_is_named_by_its_digest(store, adapter):
    digest = store.put_adapter(adapter)
    assert hashlib.sha256(file_of(store, digest).read_bytes()).hexdigest() == digest
    assert store.put_adapter(store.adapter(digest)) == digest


def test_a_damaged_or_missing_adapter_is_refused_and_storing_it_again_mends_it(store, adapter):
    digest = store.put_adapter(adapter)
    file_of(store, digest).write_bytes(adapter.to_bytes()[:-1] + b"\0")
    with pytest.raises(AdapterRefused, match="corrupt"):
        store.adapter(digest)
    assert store.adapter(store.put_adapter(adapter)).manifest == adapter.manifest
    file_of(store, digest).unlink()
    with pytest.raises(AdapterRefused, match="has no adapters/"):
        store.adapter(digest)


def test_a_release_is_named_by_its_content_and_comes_back_whole(store):
    entries = {"x": entry("1"), "y": entry("2")}
    release = Release(MODEL, entries, {"z": entry("3", "failed")})
    store.offer(release)
    assert store.release(release.id) == release
    assert Release(MODEL, dict(reversed(entries.items())), release.rejected).id == release.id
    assert Release(OTHER_MODEL, entries, release.rejected).id != release.id


def test_an_edited_release_is_corrupt_and_an_unknown_one_is_not_stored(store):
    store.offer(release := Release(MODEL, {"x": entry("1")}))
    file = file_of(store, release.id)
    file.write_bytes(file.read_bytes().replace(b"additive", b"average"))
    with pytest.raises(Corrupt):
        store.release(file.stem)
    with pytest.raises(NotStored):
        store.release("0" * 64)


def test_a_release_of_a_later_format_asks_for_an_upgrade():
    with pytest.raises(StoreError, match="Upgrade"):
        Release.from_bytes(Release(MODEL).to_bytes().replace(b'"format":2', b'"format":3'))


def test_a_failed_attempt_keeps_the_earlier_adapter_until_one_passes():
    first = Release(MODEL).merge({"x": entry("1")})
    failed = first.merge({"x": entry("2", "failed"), "y": entry("3", "failed")})
    assert (failed.entries, set(failed.rejected)) == (first.entries, {"x", "y"})
    mended = failed.merge({"x": entry("4", "unconfirmed")})
    assert (mended.entries["x"].digest, set(mended.rejected)) == ("4", {"y"})
    assert first == Release(MODEL, {"x": entry("1")})


def test_each_model_has_its_own_offer_and_its_history(store):
    assert (store.offered(MODEL), store.offers()) == (Release(MODEL), [])
    first, second = (Release(MODEL, {"x": entry(digest)}) for digest in "12")
    other = Release(OTHER_MODEL, {"x": entry("3")})
    for release in (first, second, second, other):
        store.offer(release)
    assert store.offer_history(MODEL) == [first.id, second.id]
    assert store.offers() == [second, other]


@pytest.mark.parametrize("damage", [b"", b"\xff{", b"{}", b"[]", b'{"format":1}'])
def test_a_damaged_offer_is_an_error_and_not_an_empty_release(store, damage):
    store.offer(Release(MODEL))
    file_of(store, MODEL).write_bytes(damage)
    with pytest.raises(Corrupt):
        store.offered(MODEL)


def test_a_place_that_cannot_be_a_store_is_refused_by_name(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="file cannot be used"):
        Store(tmp_path / "file").put_sample(b"png")
    with pytest.raises(StoreError, match="Give a folder or an s3:// URL"):
        Store("ftp://localhost/adapters")
