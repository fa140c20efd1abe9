"""The process's S3 client, and its faults as leanset's errors."""

from __future__ import annotations

import base64
import functools
import hashlib
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from leanset.errors import InputError, StorageError
from leanset.objects.location import TransientFault

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

TIMEOUT_SETTING = "LEANSET_S3_TIMEOUT"
_LOCK = threading.Lock()
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_TRANSIENT_CODES = (
    "BadDigest",
    "IncompleteBody",
    "InternalError",
    "RequestTimeout",
    "ServiceUnavailable",
    "SlowDown",
)
_CHECK_ENDPOINT = "check the network and AWS_ENDPOINT_URL, then run again"


class S3Refusal(StorageError):
    """The server answered with an error that the same request would only meet again."""

    def __init__(self, message: str, status: int = 0, code: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.code = code

    @property
    def no_such_key(self) -> bool:
        return self.status == 404 and self.code != "NoSuchBucket"


class NoAnswer(TransientFault):
    """No connection could be made."""


def client() -> S3Client:
    """One client for each process and set of AWS settings: a client does not survive a fork.

    It makes one attempt at a request. `s3_requests.request` makes the others.
    """
    names = sorted(name for name in os.environ if name.startswith(("AWS_", TIMEOUT_SETTING)))
    with _LOCK:
        return _connect(os.getpid(), tuple((name, os.environ.get(name)) for name in names))


def positive_setting(name: str, default: float) -> float:
    if (text := os.environ.get(name)) is None:
        return default
    if not re.fullmatch(r"\d+(\.\d+)?", text) or float(text) == 0:
        raise InputError(f"{name} is {text!r}; set it to a positive number")
    return float(text)


def content_md5(body: bytes) -> str:
    """The one checksum that AWS and the servers that copy it all understand."""
    return base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()


@functools.lru_cache(maxsize=8)
def _connect(_process: int, _settings: tuple[object, ...]) -> S3Client:
    import boto3
    from botocore.config import Config

    timeout = positive_setting(TIMEOUT_SETTING, 60)
    # boto3's default checksum trailers corrupt uploads on some S3-compatible stores.
    checksums: Any = os.environ.get("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
    config = Config(
        connect_timeout=min(timeout, 10),
        read_timeout=timeout,
        retries={"mode": "standard", "total_max_attempts": 1},
        max_pool_connections=64,
        request_checksum_calculation=checksums,
    )
    try:
        connected = boto3.Session().client("s3", config=config)
    except ValueError:
        raise InputError("AWS_ENDPOINT_URL is not a URL; set it like https://host:port") from None
    connected.meta.events.register("before-call.s3.DeleteObjects", _add_content_md5)
    return connected


def _add_content_md5(params: dict[str, Any], **_event: Any) -> None:
    """Some servers refuse DeleteObjects without this header, for which boto3 has no argument."""
    params["headers"]["Content-MD5"] = content_md5(params["body"])


@contextmanager
def faults(action: str, uri: str) -> Iterator[None]:
    """Servers and botocore quote keys and endpoints in their messages, so none is passed on."""
    from botocore import exceptions
    from botocore.parsers import ResponseParserError
    from urllib3.exceptions import HTTPError

    failed = f"cannot {action} {uri}"
    broken = f"{failed}: the connection to S3 failed; {_CHECK_ENDPOINT}"
    timed_out = f"{failed}: the S3 server timed out; {_CHECK_ENDPOINT}"
    try:
        yield
    except exceptions.ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        raise refusal(failed, status, error.response.get("Error", {}).get("Code", "")) from None
    except ResponseParserError:
        raise not_s3(failed) from None
    except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
        raise StorageError(
            f"{failed}: no AWS credentials were found; "
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
        ) from None
    except exceptions.ConnectTimeoutError:
        raise NoAnswer(timed_out) from None
    except exceptions.ReadTimeoutError:
        raise TransientFault(timed_out) from None
    except exceptions.ConnectionError:
        raise NoAnswer(broken) from None
    # botocore lets some of urllib3's errors through, such as an SSLError in mid-body.
    except (exceptions.HTTPClientError, exceptions.IncompleteReadError, HTTPError):
        raise TransientFault(broken) from None
    except exceptions.BotoCoreError as error:
        raise StorageError(f"{failed}: {type(error).__name__}; check the AWS settings") from None


def refusal(failed: str, status: int, code: str) -> StorageError:
    """The error for an answer. Where DeleteObjects refuses one key, there is only a code."""
    answer = " ".join(dict.fromkeys(str(part) for part in (status, code) if part))
    said = f"{failed}: S3 answered {answer}"
    if status in _TRANSIENT_STATUSES or code in _TRANSIENT_CODES:
        return TransientFault(f"{said} on every attempt; run again later")
    if code == "NoSuchBucket":
        message = f"{failed}: the bucket does not exist; create it, or check its name"
    elif status in (401, 403) or code == "AccessDenied":
        message = f"{said}; check the AWS credentials and what they may access"
    elif status == 501:
        message = f"{said}; use a server that supports conditional writes"
    else:
        message = f"{said}; check the address and the AWS settings"
    return S3Refusal(message, status, code)


def not_s3(failed: str) -> StorageError:
    return StorageError(f"{failed}: the server does not answer as S3 does; check AWS_ENDPOINT_URL")
