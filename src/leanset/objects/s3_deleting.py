"""Deleting many S3 objects, or all their versions, in few requests."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from leanset.objects.location import TransientFault
from leanset.objects.s3_client import refusal
from leanset.objects.s3_requests import request

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import ListObjectVersionsOutputTypeDef, ObjectIdentifierTypeDef

KEYS_PER_DELETE = 1000


def delete_objects(bucket: str, objects: list[ObjectIdentifierTypeDef]) -> None:
    for start in range(0, len(objects), KEYS_PER_DELETE):
        batch = objects[start : start + KEYS_PER_DELETE]
        request("delete", f"s3://{bucket}/{batch[0]['Key']}", partial(_delete, bucket, batch))


def delete_versions(bucket: str, prefix: str) -> None:
    """On a versioned bucket, deleting a key only hides its data behind a marker."""

    def listing(s3: S3Client) -> list[ListObjectVersionsOutputTypeDef]:
        return list(s3.get_paginator("list_object_versions").paginate(Bucket=bucket, Prefix=prefix))

    pages = request("list", f"s3://{bucket}/{prefix}", listing)
    versions = [found for page in pages for found in page.get("Versions", [])]
    markers = [found for page in pages for found in page.get("DeleteMarkers", [])]
    # The markers go last, so that a version which may not be deleted stays hidden.
    for kind in (versions, markers):
        delete_objects(bucket, [{"Key": v["Key"], "VersionId": v["VersionId"]} for v in kind])


def _delete(bucket: str, pending: list[ObjectIdentifierTypeDef], s3: S3Client) -> None:
    """S3 answers 200 and lists the keys that failed. Only those stay in `pending`."""
    answer = s3.delete_objects(Bucket=bucket, Delete={"Objects": pending, "Quiet": True})
    errors = {
        error["Key"]: refusal(f"cannot delete s3://{bucket}/{error['Key']}", 0, error["Code"])
        for error in answer.get("Errors", [])
        if error["Code"] != "NoSuchKey"
    }
    pending[:] = [named for named in pending if named["Key"] in errors]
    if errors:
        raise min(errors.values(), key=lambda error: isinstance(error, TransientFault))
