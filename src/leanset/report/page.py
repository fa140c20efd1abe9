"""Fill the report's templates. Everything that comes from a table is escaped."""

from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING

import msgspec

from leanset.evaluation import wording
from leanset.evaluation.metrics import METRICS
from leanset.evaluation.records import Evaluation
from leanset.evaluation.results import ClassResult, SegmentResult
from leanset.report import charts
from leanset.report.figures import Figures
from leanset.settings import Settings
from leanset.store.records import Manifest, SegmentCount

if TYPE_CHECKING:
    from jinja2 import Template


def render(manifest: Manifest, evaluation: Evaluation, figures: Figures) -> bytes:
    page = _template().render(
        manifest=manifest,
        evaluation=evaluation,
        found=evaluation.comparison,
        figures=figures,
        metric=METRICS[evaluation.metric],
        segments=_segments(manifest, evaluation),
        tested_classes=sorted(evaluation.comparison.classes, key=_harmed_then_large),
        files={file.number: file.uri for file in manifest.inputs},
        shared_folder=_shared_folder([file.uri for file in manifest.inputs]),
        settings=_given(Settings.stored(manifest.settings)),
    )
    return page.encode(errors="replace")


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("leanset.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(charts=charts, wording=wording, metrics=METRICS)
    environment.filters.update(
        count="{:,}".format,
        number=wording.number_text,
        rate=wording.rate_text,
        segment=wording.segment_name,
        seconds=wording.seconds_text,
        bytes=wording.bytes_text,
    )
    return environment.get_template("report.html")


def _segments(
    manifest: Manifest, evaluation: Evaluation
) -> list[tuple[SegmentCount, SegmentResult | None]]:
    """Each value's counts beside its scores: those worse than random first, then by size."""
    tested = {segment.value: segment for segment in evaluation.comparison.segments}
    harmed = {
        value
        for value, segment in tested.items()
        if any(score.over_random.finding == "worse" for score in segment.metrics.values())
    }
    counts = sorted(manifest.segments, key=lambda s: ((s.value or "") not in harmed, -s.before))
    return [(count, tested.get(count.value or "")) for count in counts]


def _shared_folder(uris: list[str]) -> int:
    """The length of the leading folders that all the files are in."""
    levels = zip(*(uri.split("/")[:-1] for uri in uris), strict=False)
    return sum(len(names[0]) + 1 for names in takewhile(lambda names: len(set(names)) == 1, levels))


def _harmed_then_large(found: ClassResult) -> tuple[bool, int]:
    return found.over_random.finding != "worse", -found.test_rows


def _given(settings: Settings) -> dict[str, str]:
    """The settings that differ from their defaults, and those that a reader always asks for."""
    values, usual = (msgspec.to_builtins(s) for s in (settings, Settings(label=settings.label)))
    return {
        name.replace("_", "-"): value
        if isinstance(value, str)
        else msgspec.json.encode(value).decode()
        for name, value in values.items()
        if value != usual[name] or name in ("label", "method", "seed")
    }
