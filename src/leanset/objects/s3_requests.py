"""One request to S3, repeated while its fault may pass."""

from __future__ import annotations

import math
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from leanset.objects.location import TransientFault
from leanset.objects.s3_client import NoAnswer, client, faults, positive_setting

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

Answer = TypeVar("Answer")

RETRY_SETTING = "LEANSET_S3_RETRY_SECONDS"
RETRY_SECONDS = 60
FIRST_PAUSE, LONGEST_PAUSE = 0.2, 10.0
ATTEMPTS_AT_A_STRANGER = 4
"""A server that has never answered this process is more likely mistyped than restarting."""

_have_answered: set[str] = set()


def request(action: str, uri: str, send: Callable[[S3Client], Answer]) -> Answer:
    """`send` includes reading the body, which can break off as well."""
    with faults(action, uri):
        s3 = client()
    for attempt in attempts():
        try:
            with faults(action, uri), _noting_an_answer(s3):
                return send(s3)
        except NoAnswer as fault:
            message = str(fault)
            if attempt >= ATTEMPTS_AT_A_STRANGER and s3.meta.endpoint_url not in _have_answered:
                break
        except TransientFault as fault:
            message = str(fault)
    raise TransientFault(message)


def attempts() -> Iterator[int]:
    """Counts from 1, with growing pauses, until the time since the first failure is spent."""
    seconds = positive_setting(RETRY_SETTING, RETRY_SECONDS)
    most = positive_setting("AWS_MAX_ATTEMPTS", math.inf)
    attempt, pause = 1, FIRST_PAUSE
    yield attempt
    deadline = time.monotonic() + seconds
    while attempt < most and (left := deadline - time.monotonic()) > 0:
        # The jitter keeps tasks that were throttled together from returning together.
        time.sleep(min(random.uniform(pause / 2, pause), left))
        attempt, pause = attempt + 1, min(2 * pause, LONGEST_PAUSE)
        yield attempt


@contextmanager
def _noting_an_answer(s3: S3Client) -> Iterator[None]:
    from botocore.exceptions import ClientError

    try:
        yield
    except ClientError:
        _have_answered.add(s3.meta.endpoint_url)
        raise
    _have_answered.add(s3.meta.endpoint_url)
