"""Judge a stored run again, maybe by another model or metric, and leave the run as it is."""

from collections.abc import Mapping
from typing import Any

from msgspec import structs

from leanset.engines import Engine
from leanset.errors import InputError
from leanset.evaluation.judge import check_model
from leanset.evaluation.records import Evaluation
from leanset.report.conclusion import conclude
from leanset.report.page import render
from leanset.report.results import gather_results
from leanset.settings import Settings
from leanset.store.folder import EVALUATION, MANIFEST, RunFolder


def reevaluate(
    folder: RunFolder, changes: Mapping[str, Any], engine: Engine
) -> tuple[Evaluation, bytes]:
    """The evaluation under the run's settings with these changes, and its report."""
    if not folder.has(MANIFEST):
        raise InputError(f"run {folder.id} has no subset yet: resume it with `leanset run`")
    manifest, earlier = folder.manifest(), folder.find(EVALUATION, Evaluation)
    original = Settings.stored(manifest.settings)
    settings = structs.replace(original, **changes)
    if "model" not in changes and settings.model_name.endswith(")"):
        raise InputError(f"run {folder.id} was given its model from Python: name one with --model")
    check_model(settings)
    within = engine.within
    results = engine.call(lambda: gather_results(folder, settings, None, within)[0])
    # The size search speaks only of the model, metric and limit that it was made for.
    search = earlier.size_search if earlier and settings == original else None
    evaluation = conclude(manifest, settings, results, search)
    return evaluation, render(manifest, evaluation, results.figures)
