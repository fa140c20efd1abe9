"""Buckets and servers as other people have set them up."""

from urllib.parse import parse_qs, unquote, urlsplit

import pytest

import leanset
from leanset.errors import MissingObject, StorageError
from leanset.io.writing import to_parquet
from leanset.objects import locate, s3, s3_streams
from leanset.objects.s3_client import client
from tests.samples import run, separable


@pytest.fixture
def bucket(s3_bucket, s3_proxy, monkeypatch):
    monkeypatch.setattr(s3, "_probed", set())
    bucket = locate(s3_bucket)
    (bucket / "orders/day-1.parquet").create(to_parquet(separable(600)))
    return bucket


def grant(*folders, lists_everything):
    """As IAM reads `bucket/FOLDER/*`, and ListBucket with or without a condition on the prefix."""

    def allows(_method, path, _headers):
        address = urlsplit(path)
        key, query = unquote(address.path).split("/", 2)[2:], parse_qs(address.query)
        if key and key[0]:
            return key[0].startswith(folders)
        return lists_everything or "prefix" not in query or query["prefix"][0].startswith(folders)

    return allows


@pytest.mark.parametrize("lists_everything", [True, False])
def test_a_run_needs_no_more_than_a_grant_on_its_folders(bucket, s3_proxy, lists_everything):
    s3_proxy.allows = grant("orders/", "store/", lists_everything=lists_everything)
    run(f"{bucket}/orders", f"{bucket}/store")
    assert len(leanset.load(f"{bucket}/store")) == 60


def test_a_403_is_a_missing_object_only_if_a_listing_agrees(bucket, s3_proxy):
    s3_proxy.allows = lambda method, path, headers: "list-type" in path
    with pytest.raises(MissingObject):
        (bucket / "orders/day-1").read()
    with pytest.raises(StorageError, match="403"):
        (bucket / "orders/day-1.parquet").stat()
    s3_proxy.allows = lambda method, path, headers: False
    with pytest.raises(StorageError, match="403"):
        (bucket / "orders").stat()


def test_uploads_and_bulk_deletes_carry_an_md5(bucket, s3_proxy, monkeypatch):
    def allows(method, path, headers):
        return "Content-MD5" in headers or not (method == "PUT" or path.endswith("?delete"))

    monkeypatch.setattr(s3_streams, "PART_BYTES", 5 << 20)
    s3_proxy.allows = allows
    assert (bucket / "orders/small").create(b"data")
    assert (bucket / "orders/large").create(bytes(6 << 20))
    (bucket / "orders").delete()
    assert bucket.walk() == []


@pytest.mark.parametrize("ignored", ["IfNoneMatch", "IfMatch"])
def test_a_server_that_ignores_a_condition_gets_no_store(bucket, ignored):
    def forget(params, **_event):
        params.pop(ignored, None)

    events, event = client().meta.events, "before-parameter-build.s3.PutObject"
    events.register(event, forget)
    try:
        with pytest.raises(StorageError, match="does not honour If-None-Match and If-Match"):
            run(f"{bucket}/orders", f"{bucket}/store")
    finally:
        events.unregister(event, forget)
    assert (bucket / "store").walk() == []


def test_a_server_is_probed_once(bucket, s3_proxy):
    (bucket / "store").require_conditional_writes()
    assert (bucket / "store").walk() == []
    asked = len(s3_proxy.requests)
    (bucket / "other-store").require_conditional_writes()
    assert len(s3_proxy.requests) == asked


def test_purging_frees_old_versions_where_that_is_allowed(bucket, s3_proxy):
    def kept():
        listed = client().list_object_versions(Bucket=bucket.bucket, Prefix="run/")
        return {version["Key"] for version in listed.get("Versions", []) if version["Size"]}

    enabled = {"Status": "Enabled"}
    client().put_bucket_versioning(Bucket=bucket.bucket, VersioningConfiguration=enabled)
    for name in ("scratch", "scratch-2", "pruned"):
        (bucket / "run" / name / "rows").create(b"data")
    (bucket / "run/scratch").purge()
    (bucket / "run/pruned").delete()
    assert kept() == {"run/scratch-2/rows", "run/pruned/rows"}

    s3_proxy.allows = lambda method, path, headers: "versions" not in path
    (bucket / "run/scratch-2").purge()
    assert (bucket / "run").walk() == []
