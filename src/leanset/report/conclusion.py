"""From the results to the evaluation: the gate's verdict, and what a reader should know."""

import math
from collections.abc import Iterator

from leanset.evaluation.gate import Gate
from leanset.evaluation.metrics import metric_for
from leanset.evaluation.records import Evaluation, ModelFile
from leanset.evaluation.results import Comparison, SizeSearch
from leanset.evaluation.wording import share_text
from leanset.report.results import Results
from leanset.settings import Settings
from leanset.store.folder import MODEL
from leanset.store.records import Manifest

_FEW_KEYS = 200


def conclude(
    manifest: Manifest, settings: Settings, results: Results, search: SizeSearch | None
) -> Evaluation:
    comparison, counts, checksum = results.comparison, manifest.counts, results.model_sha256
    metric, judged = metric_for(settings.metric, manifest.task), counts.subset - counts.recent
    steered = settings.model == manifest.settings.get("model")
    sampled = results.full_is_sample
    gate = Gate(comparison, metric, settings, search, sampled, steered, counts.subset / judged)
    result, broken = comparison.metrics[metric.name], gate.refusals()
    rows = f"{judged:,} of {counts.input:,} rows ({share_text(judged, counts.input)})"
    if results.subset_thinned:
        rows = f"{comparison.subset.rows:,} rows drawn from the subset's {judged:,}"
    elif counts.recent:
        share = share_text(judged, counts.training)
        rows = f"{judged:,} of the {counts.training:,} rows before the holdout ({share})"
    return Evaluation(
        passed=not broken,
        verdict=gate.verdict(broken, rows),
        metric=metric.name,
        subset_score=result.subset,
        random_score=result.random,
        full_score=result.full,
        subset_rows=counts.subset,
        input_rows=counts.input,
        model=settings.model_name,
        max_loss=settings.max_loss,
        refusals=broken,
        comparison=comparison,
        full_is_sample=results.full_is_sample,
        compression_ratio=counts.input / counts.subset,
        selection=manifest.selection_cost,
        payback_trainings=payback(manifest.selection_cost.cpu_seconds, comparison),
        size_search=search,
        leaks=results.leaks,
        model_file=None if checksum is None else ModelFile(MODEL, checksum),
        notes=[*_notes(manifest, results), *_model_notes(results)],
    )


def payback(selection_cpu_seconds: float, comparison: Comparison) -> int | None:
    saved = comparison.full.cpu_seconds - comparison.subset.cpu_seconds
    if saved <= 0 or comparison.full.rows <= comparison.subset.rows:
        return None
    return max(1, math.ceil(selection_cpu_seconds / saved))


def _notes(manifest: Manifest, results: Results) -> Iterator[str]:
    comparison, counts = results.comparison, manifest.counts
    if results.full_is_sample:
        yield (
            f'"Full" is a sample of {comparison.full.rows:,} of the {counts.training:,} training '
            "rows, the largest that fits the model and --train-rows. All of them may score higher."
        )
    if results.subset_thinned:
        yield (
            f"The subset is larger than that, so {comparison.subset.rows:,} of its "
            f'{counts.subset - counts.recent:,} rows were drawn to train on. "Full" then has no '
            "more rows than the subset, and says nothing about what was lost."
        )
    if manifest.dropped or manifest.space.projection:
        yield '"Full" has all columns. The random samples have only those of the subset.'
    if comparison.test_keys == 1:
        yield (
            "The test rows are all one group, or copies of one row. The intervals take them as "
            "independent, and say nothing about other groups."
        )
    elif comparison.test_keys < _FEW_KEYS:
        yield (
            f"The test rows hold only {comparison.test_keys:,} independent cases, so even large "
            "differences may be chance, and the gate refuses only those that are not."
        )
    if comparison.ranked_rows < comparison.test_rows:
        yield (
            f"With so many classes, ROC AUC and average precision are from "
            f"{comparison.ranked_rows:,} of the test rows."
        )


def _model_notes(results: Results) -> Iterator[str]:
    if results.raw_problem is not None:
        yield (
            f"The model could not take the raw columns ({results.raw_problem}), so it got "
            "leanset's encoding of them. Your own encoding may score differently."
        )
    if not results.gives_probabilities:
        yield (
            "The model gives no probabilities, so log loss and the predicted rates are those of "
            "its scores after calibration on validation rows."
        )
    if results.model_problem is not None:
        yield f"The model is not stored, as that would take pickling ({results.model_problem})."
