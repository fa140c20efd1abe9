"""Put the results before the gate, and write the model, the report and `evaluation.json`."""

import logging

from leanset.engines import Engine
from leanset.evaluation.results import SizeSearch
from leanset.pipeline.run import Run
from leanset.report.conclusion import conclude
from leanset.report.page import render
from leanset.report.results import Results
from leanset.store.folder import EVALUATION, MODEL, REPORT

log = logging.getLogger(__name__)


def evaluate(run: Run, engine: Engine) -> None:
    """`evaluation.json` comes last, as the sign that all is there."""
    manifest, results = run.folder.manifest(), run.result(Results)
    search = run.result(SizeSearch) if run.settings.searches_size else None
    evaluation = conclude(manifest, run.settings, results, search)
    if results.model_sha256 is not None:
        run.folder.put_bytes(MODEL, (run.scratch.location / results.model_sha256).read())
    run.folder.put_bytes(REPORT, render(manifest, evaluation, results.figures))
    run.folder.put(EVALUATION, evaluation)
    log.info("the gate %s the subset", "passes" if evaluation.passed else "refuses")
