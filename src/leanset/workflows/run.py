"""The whole pipeline in one process."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal

import pyarrow as pa

from leanset.display import Displayed
from leanset.engines import Engine
from leanset.errors import InputError
from leanset.evaluation.records import Evaluation
from leanset.io.listing import Address
from leanset.pipeline.incremental import built_on_in_vain
from leanset.pipeline.runner import run_stages
from leanset.pipeline.stages import SELECTION, VERDICT
from leanset.settings import Settings
from leanset.store.folder import EVALUATION, MANIFEST, REPORT, RunFolder
from leanset.store.records import State, Summary
from leanset.store.runs import Store
from leanset.workflows.begin import begin


class RunResult(Displayed, frozen=True):
    """With the state `unchanged`, the rest describes the run that stays published."""

    state: State | Literal["unchanged"]
    run: str
    report: str
    selection: Summary
    evaluation: Evaluation

    def facts(self) -> dict[str, str]:
        ending = {"run": f"{self.run} ({self.state})", "report": self.report}
        return self.selection.facts() | self.evaluation.facts() | ending


def run_pipeline(
    input: Address | Sequence[Address] | pa.Table,
    store: str | PathLike[str],
    settings: Settings,
    engine: Engine,
    *,
    full: bool = False,
    estimator: Any = None,
) -> RunResult:
    """Hold out, reduce, train, evaluate and publish. A refusal is a result like any other."""
    # If adding to the published subset is refused, the second attempt starts afresh.
    for _ in range(2):
        if (run := begin(input, store, settings, full=full, estimator=estimator)) is None:
            return describe_run(Store.at(store).existing(), unchanged=True)
        run_stages(SELECTION + VERDICT, run, engine)
        folder = run.folder
        if not built_on_in_vain(folder):
            break
    return describe_run(folder)


def describe_run(folder: RunFolder, unchanged: bool = False) -> RunResult:
    if (outcome := folder.outcome()) is None:
        raise InputError(
            f"run {folder.id} has not ended: wait for it, or resume it with `leanset run`"
        )
    return RunResult(
        "unchanged" if unchanged else outcome.state,
        folder.id,
        (folder.location / REPORT).uri,
        folder.get(MANIFEST, Summary),
        folder.get(EVALUATION, Evaluation),
    )
