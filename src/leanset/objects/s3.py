"""Objects on S3, or on any server that speaks its protocol."""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, Any, Self, cast

import pyarrow as pa

from leanset.errors import InputError, StorageError
from leanset.objects.location import Bytes, Entry, Location, TransientFault
from leanset.objects.s3_client import S3Refusal, client, not_s3
from leanset.objects.s3_deleting import delete_objects, delete_versions
from leanset.objects.s3_requests import attempts, request
from leanset.objects.s3_streams import RangedReader, Upload

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import HeadObjectOutputTypeDef, ListObjectsV2OutputTypeDef

_probed: set[tuple[str, str]] = set()
"""The servers and buckets on which this process has seen conditional writes work."""


class S3Location(Location):
    """A key, or the prefix `key/`."""

    def __init__(self, bucket: str, key: str = "") -> None:
        self.bucket = bucket
        self.key = key

    @classmethod
    def parse(cls, address: str) -> Self:
        bucket, _, key = address.partition("/")
        if not re.fullmatch(r"[\w.-]{1,255}", bucket, re.ASCII):
            raise InputError(
                "an S3 address has no valid bucket name; write s3://bucket/key, "
                "and give keys and the endpoint through the AWS settings"
            )
        return cls(bucket, key.rstrip("/"))

    @property
    def uri(self) -> str:
        return f"s3://{self.bucket}/{self.key}".rstrip("/")

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.bucket, self._prefix + name.strip("/"))

    def stat(self) -> Entry | None:
        head = self._head()
        if head is None:
            return None
        version = head["ETag"].strip('"')
        return Entry(self, head["ContentLength"], version, head["LastModified"].timestamp())

    def read(self) -> pa.Buffer:
        return pa.py_buffer(self.read_versioned()[0])

    def read_versioned(self) -> tuple[bytes, str]:
        return self._get()

    @contextmanager
    def open(self, version: str | None = None) -> Iterator[pa.NativeFile]:
        entry = self.stat()
        if entry is None or version not in (None, entry.version):
            raise self._missing() if version is None else self._changed()

        def fetch(start: int, stop: int) -> bytes:
            data, found = self._get(Range=f"bytes={start}-{stop - 1}", IfMatch=f'"{entry.version}"')
            if found != entry.version:
                raise self._changed()
            return data

        with pa.PythonFile(RangedReader(fetch, entry.size), mode="r") as file:
            yield file

    @contextmanager
    def writer(self) -> Iterator[IO[bytes]]:
        with self._upload() as upload:
            yield cast("IO[bytes]", upload)
            self._finish(upload, None)

    def create(self, data: Bytes, *, durable: bool = True) -> bool:
        with self._upload() as upload:
            return self._finish(upload, data, IfNoneMatch="*")

    def copy_from(self, source: Self) -> None:
        """On the server. That takes objects of up to 5 GB, which is far above a data file."""
        origin: Any = {"Bucket": source.bucket, "Key": source.key}
        copy = {"Bucket": self.bucket, "Key": self.key, "CopySource": origin}
        try:
            request("write", self.uri, lambda s3: s3.copy_object(**copy))
        except S3Refusal:
            # Servers differ in how they refuse a missing source, and some cannot copy at all.
            super().copy_from(source)

    def swap(self, data: bytes, token: str) -> bool:
        with self._upload() as upload:
            return self._finish(upload, data, IfMatch=f'"{token}"')

    def walk(self) -> list[Entry]:
        entries = [
            Entry(
                type(self)(self.bucket, found["Key"]),
                found["Size"],
                found["ETag"].strip('"'),
                found["LastModified"].timestamp(),
            )
            for page in self._pages()
            for found in page.get("Contents", [])
            if not found["Key"].endswith("/")
        ]
        return sorted(entries, key=lambda entry: entry.location.uri)

    def folders(self) -> list[str]:
        return sorted(
            found["Prefix"][len(self._prefix) : -1]
            for page in self._pages(Delimiter="/")
            for found in page.get("CommonPrefixes", [])
        )

    def delete(self) -> None:
        keys = [found["Key"] for page in self._pages() for found in page.get("Contents", [])]
        # SeaweedFS keeps real folders, and lists them until they are deleted too, deepest first.
        folders = {key[: slash.end()] for key in keys for slash in re.finditer("/", key)}
        keys += sorted((name for name in folders if name.startswith(self._prefix)), reverse=True)
        keys += [self.key] if self.key else []
        delete_objects(self.bucket, [{"Key": key} for key in keys])

    def purge(self) -> None:
        self.delete()
        # The grant, Object Lock or the server may forbid this, and the run is no worse for it.
        with suppress(S3Refusal):
            delete_versions(self.bucket, self._prefix)

    def require_conditional_writes(self) -> None:
        """Some servers ignore the conditions and answer that all is well."""
        if (server := (client().meta.endpoint_url, self.bucket)) in _probed:
            return
        folder = self / f".probe-{uuid.uuid4().hex}"
        probe = folder / "probe"
        created = probe.create(b"first")
        try:
            token = probe.read_versioned()[1]
            honoured = (
                created
                and not probe.create(b"second")
                and probe.swap(b"third", token)
                and not probe.swap(b"fourth", token)
            )
        finally:
            folder.purge()
        if not honoured:
            raise StorageError(
                f"the server of {self} does not honour If-None-Match and If-Match on writes, so "
                "two runs could overwrite each other; upgrade it, or keep the store elsewhere"
            )
        _probed.add(server)

    @property
    def _prefix(self) -> str:
        return f"{self.key}/" if self.key else ""

    def _pages(self, **options: Any) -> Iterator[ListObjectsV2OutputTypeDef]:
        """Each page is a request of its own, so a fault does not start the listing again."""
        options = {"Bucket": self.bucket, "Prefix": self._prefix} | options
        while True:
            page = request("list", self.uri, lambda s3: s3.list_objects_v2(**options))
            if "IsTruncated" not in page:
                raise not_s3(f"cannot list {self}")
            yield page
            if not page["IsTruncated"]:
                return
            options["ContinuationToken"] = page["NextContinuationToken"]

    def _absent(self, refusal: S3Refusal) -> bool:
        """Whether a refused read means that there is no object here.

        Under a grant for `bucket/orders/*`, S3 answers 403 for the key `orders`, and it may do so
        for a missing key below it. A listing tells those from an object that may not be read.
        """
        if refusal.status != 403:
            return refusal.no_such_key
        for prefix in (self.key, self._prefix):
            with suppress(S3Refusal):
                first = next(self._pages(Prefix=prefix, MaxKeys=1)).get("Contents", [])
                return all(found["Key"] != self.key for found in first)
        return False

    def _head(self) -> HeadObjectOutputTypeDef | None:
        if not self.key:
            return None
        try:
            head = request(
                "read", self.uri, lambda s3: s3.head_object(Bucket=self.bucket, Key=self.key)
            )
        except S3Refusal as refusal:
            if self._absent(refusal):
                return None
            raise
        if not {"ETag", "ContentLength", "LastModified"} <= head.keys():
            raise not_s3(f"cannot read {self}")
        return head

    def _get(self, **options: Any) -> tuple[bytes, str]:
        def download(s3: S3Client) -> tuple[bytes, str]:
            answer = s3.get_object(Bucket=self.bucket, Key=self.key, **options)
            try:
                if "ETag" not in answer:
                    raise not_s3(f"cannot read {self}")
                if answer["ETag"] == '""':
                    raise self._missing()  # This is how SeaweedFS answers for a folder.
                return answer["Body"].read(), answer["ETag"].strip('"')
            finally:
                answer["Body"].close()

        if not self.key:
            raise self._missing()
        try:
            return request("read", self.uri, download)
        except S3Refusal as refusal:
            absent = self._absent(refusal)
            if "IfMatch" in options and (absent or refusal.status in (412, 416)):
                raise self._changed() from None
            if absent:
                raise self._missing() from None
            raise

    @contextmanager
    def _upload(self) -> Iterator[Upload]:
        upload = Upload(self.uri, self.bucket, self.key)
        try:
            yield upload
        finally:
            upload.discard()

    def _finish(self, upload: Upload, data: Bytes | None, **condition: str) -> bool:
        """Write `data`, or else what `upload` holds, and say whether the condition allowed it."""
        for _ in attempts():
            if data is not None:
                # After a 409 on a conditional write, S3 wants all the parts in a new upload.
                upload.discard()
                upload.write(data)
            try:
                upload.finish(**condition)
                return True
            except S3Refusal as refusal:
                if refusal.status not in (409, 412) and not refusal.no_such_key:
                    raise
                head = self._head()
                if head and upload.stamp in head["Metadata"].values():
                    return True
                if "IfMatch" in condition:
                    lost = head is None or head["ETag"] != condition["IfMatch"]
                else:
                    lost = head is not None and bool(condition)
                if lost or refusal.status == 412:
                    return False
                # A 409 means that a rival's write was in flight, and it may yet have failed.
                if refusal.status != 409:
                    raise
        raise TransientFault(
            f"cannot write {self}: S3 answered 409 on every attempt; run again later"
        )
