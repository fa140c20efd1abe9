"""An S3 object as a file to read, and as a file to write."""

from __future__ import annotations

import io
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from leanset.errors import StorageError
from leanset.objects.s3_client import content_md5
from leanset.objects.s3_requests import request

if TYPE_CHECKING:
    from mypy_boto3_s3.type_defs import CompletedPartTypeDef

READ_AHEAD_BYTES = 4 << 20
PART_BYTES = 16 << 20
EQUAL_PARTS = 9000
"""R2 takes only parts of one size, and S3 at most 10,000, so only the last thousand grow."""


class RangedReader(io.RawIOBase):
    """Reads ahead, so that a row group of many small columns costs few requests.

    How far grows with what has been asked for, so one small bucket of a shuffle stays small.
    """

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch = fetch
        self._size = size
        self._position = 0
        self._start = self._asked = 0
        self._held = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        stop = self._size if size < 0 else min(start + size, self._size)
        if stop <= start:
            return b""
        self._asked += stop - start
        if start < self._start or stop > self._start + len(self._held):
            ahead = min(READ_AHEAD_BYTES, 8 * self._asked)
            self._held = self._fetch(start, min(max(stop, start + ahead), self._size))
            self._start = start
        self._position = stop
        return self._held[start - self._start : stop - self._start]


def part_bytes(sent: int) -> int:
    """The size of the part that follows `sent` others. The largest is within S3's 5 GiB."""
    return PART_BYTES << max(0, (sent - EQUAL_PARTS) // 125 + 1)


class Upload(io.RawIOBase):
    """One request for a small object, parts for a large one. Nothing shows before `finish`."""

    def __init__(self, uri: str, bucket: str, key: str) -> None:
        # When an answer is lost and the retry is refused because the first attempt landed, this
        # tells that write from a rival's.
        self.stamp = uuid.uuid4().hex
        self._uri = uri
        self._address: dict[str, Any] = {"Bucket": bucket, "Key": key}
        self._metadata = {"leanset-write": self.stamp}
        self._pending = bytearray()
        self._written = 0
        self._id: str | None = None
        self._parts: list[CompletedPartTypeDef] = []

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._written

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        self._pending += view
        self._written += len(view)
        while len(self._pending) > (size := part_bytes(len(self._parts))):
            self._send(size)
        return len(view)

    def finish(self, **condition: Any) -> None:
        """Make the object appear. After a refusal it may be called again."""
        if self._id is None:
            body = self._body(len(self._pending))
            self._request("put_object", **body, **condition, Metadata=self._metadata)
            return
        if self._pending:
            self._send(len(self._pending))
        parts = {"UploadId": self._id, "MultipartUpload": {"Parts": self._parts}}
        self._request("complete_multipart_upload", **parts, **condition)
        self._id = None

    def discard(self) -> None:
        """Forget what was written, and free the parts of an upload that did not finish."""
        if self._id is not None:
            with suppress(StorageError):
                self._request("abort_multipart_upload", UploadId=self._id)
        self._pending, self._written, self._id, self._parts = bytearray(), 0, None, []

    def _send(self, size: int) -> None:
        if self._id is None:
            self._id = self._request("create_multipart_upload", Metadata=self._metadata)["UploadId"]
        number = len(self._parts) + 1
        sent = self._request(
            "upload_part", **self._body(size), UploadId=self._id, PartNumber=number
        )
        self._parts.append({"PartNumber": number, "ETag": sent["ETag"]})
        del self._pending[:size]

    def _request(self, operation: str, **arguments: Any) -> Any:
        arguments |= self._address
        return request("write", self._uri, lambda s3: getattr(s3, operation)(**arguments))

    def _body(self, size: int) -> dict[str, Any]:
        """Object Lock takes no upload without a checksum. AWS's directory buckets take no MD5."""
        body = bytes(self._pending[:size])
        if self._address["Bucket"].endswith("--x-s3"):
            return {"Body": body}
        return {"Body": body, "ContentMD5": content_md5(body)}
