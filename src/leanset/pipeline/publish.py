"""Apply the gate's verdict: move `latest.json`, or refuse."""

import logging

from leanset.engines import Engine
from leanset.pipeline.run import Run
from leanset.store.folder import EVALUATION, REQUEST
from leanset.store.records import Headline, Request, State

log = logging.getLogger(__name__)


def publish(run: Run, engine: Engine) -> None:
    """End the run as published, as refused, or as superseded by a newer one."""
    assert run.store is not None
    headline = run.folder.get(EVALUATION, Headline)
    state: State = "refused"
    if headline.passed:
        newest = run.store.point_at(run.id, run.folder.get(REQUEST, Request).listed_at)
        state = "published" if newest else "superseded"
    run.folder.end(state)
    log.info("run %s is %s. %s", run.id, state, headline.verdict)
