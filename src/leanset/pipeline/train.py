"""Train the model on the subset and on its baselines, and score them all on the test rows."""

import hashlib
import logging
from functools import partial

from msgspec import structs

from leanset.arrays import Map
from leanset.engines import Engine
from leanset.evaluation.archive import Unstorable, pack
from leanset.pipeline.run import Run
from leanset.report.results import Results, gather_results

log = logging.getLogger(__name__)


def train(run: Run, engine: Engine) -> Results:
    results = engine.call(partial(_train, run, engine.within))
    for name, scores in results.comparison.metrics.items():
        log.info("%s: subset %.4f, random %.4f, full %.4f", name, *structs.astuple(scores)[:3])
    return results


def _train(run: Run, within: Map) -> Results:
    """Attempts may race, so each leaves its model in the scratch under its own checksum."""
    results, model = gather_results(run.folder, run.settings, run.estimator, within)
    try:
        data = pack(model)
    except Unstorable as error:
        return structs.replace(results, model_problem=str(error))
    checksum = hashlib.sha256(data).hexdigest()
    (run.scratch.location / checksum).create(data)
    return structs.replace(results, model_sha256=checksum)
