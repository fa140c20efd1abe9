"""What every task's log shows besides its work: that it is alive, and why it failed."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from airflow.sdk.exceptions import AirflowException, AirflowFailException

from leanset.errors import GateRefusal, LeansetError
from leanset.nightly.driver import FINAL_ERRORS

HEARTBEAT_SECONDS = 30

log = logging.getLogger(__name__)


@contextmanager
def reported() -> Iterator[None]:
    """An error that a second try would only repeat fails its task at once."""
    ended = threading.Event()
    threading.Thread(target=_beat, args=[ended], daemon=True).start()
    try:
        yield
    except LeansetError as error:
        log.error("%s", str(error))
        # Airflow logs a traceback next, which says nothing more. The UI folds a group away.
        log.info("::group::Traceback")
        final = isinstance(error, (*FINAL_ERRORS, GateRefusal))
        raise (AirflowFailException if final else AirflowException)(str(error)) from None
    finally:
        ended.set()


def _beat(ended: threading.Event) -> None:
    start = time.monotonic()
    while not ended.wait(HEARTBEAT_SECONDS):
        log.info("Still working, after %.0f s.", time.monotonic() - start)
