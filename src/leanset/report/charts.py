"""Where things go in the report's SVG pictures. The templates draw them.

A chart's coordinates are percentages of its frame, so it fits any width with text of one size.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from leanset.evaluation.metrics import Metric
from leanset.evaluation.results import Gain, SizeSearch
from leanset.evaluation.wording import short_number
from leanset.report.figures import Distribution, Predictions
from leanset.report.projection import Cloud, Picture

PANEL, PANEL_HEIGHT = 1000, 700
COLOURS = 8
_MOST_SEARCHES = 40
_WHISKER_REACH = 74
_SHOWN_TAIL = 0.002

Tick = tuple[float, str]

_tick_text = partial(short_number, digits=9)


class Line(NamedTuple):
    style: str
    points: list[tuple[float, float]]


class Chart(NamedTuple):
    across: list[Tick]
    up: list[Tick]
    lines: list[Line]
    marks: list[tuple[str, float, float]] = []
    dots: str = ""
    """An SVG path."""


class Scale(NamedTuple):
    low: float
    high: float
    start: float = 0
    end: float = 100

    def __call__(self, value: float) -> float:
        share = min(max((value - self.low) / (self.high - self.low), 0), 1)
        return round(self.start + share * (self.end - self.start), 2)


def size_chart(search: SizeSearch, metric: Metric, max_loss: float) -> Chart:
    """The metric against the subset's size, on a logarithmic axis."""
    curve, full = search.curve, search.full_score
    limit = full - metric.sign * max_loss * metric.point(full)
    scores = [score for point in curve for score in (point.score, point.random_score)]
    up, ticks = _upright([*scores, limit, full], _percent if metric.is_fraction else _tick_text)
    across = Scale(math.log(curve[0].size) - 0.2, math.log(curve[-1].size) + 0.2)
    places = [across(math.log(point.size)) for point in curve]
    ours = [(x, up(point.score)) for x, point in zip(places, curve, strict=True)]
    lines = [
        Line("full", [(0, up(full)), (100, up(full))]),
        Line("limit", [(0, up(limit)), (100, up(limit))]),
        Line("random", [(x, up(p.random_score)) for x, p in zip(places, curve, strict=True)]),
        Line("subset", ours),
    ]
    marks = [
        (("passed" if point.passed else "failed") + " chosen" * (point == search.best), *at)
        for point, at in zip(curve, ours, strict=True)
    ]
    sizes = [(across(math.log(size)), _tick_text(size)) for size in _round_sizes(across)]
    return Chart(sizes, ticks, lines, marks)


def progress_chart(progress: list[list[float]]) -> Chart | None:
    """Each search's best fitness, less its first generation's."""
    searches = [np.array(history) for history in progress if len(history) > 1]
    rises = [best - best[0] for best in searches[:_MOST_SEARCHES]]
    if not rises:
        return None
    up, ticks = _upright(np.concatenate(rises).tolist(), _tick_text)
    last = max(map(len, rises)) - 1
    across = Scale(0, last)
    generations = [n for n in _round_values(0, last) if n <= last and n.is_integer()]
    lines = [Line("search", [(across(n), up(v)) for n, v in enumerate(rise)]) for rise in rises]
    return Chart([(across(n), f"{n:g}") for n in generations], ticks, lines)


def distribution_chart(found: Distribution) -> Chart:
    across = Scale(found.edges[0], found.edges[-1])
    up, ticks = _upright([0, *found.before, *found.after], _percent)

    def steps(shares: list[float]) -> list[tuple[float, float]]:
        heights = [0, *np.repeat(shares, 2).tolist(), 0]
        places = np.repeat(found.edges, 2).tolist()
        return [(across(x), up(y)) for x, y in zip(places, heights, strict=True)]

    lines = [Line("before", steps(found.before)), Line("subset", steps(found.after))]
    return Chart(_ticks_within(across), ticks, lines)


def prediction_chart(found: Predictions) -> Chart:
    """Both axes have one scale. The few points beyond it lie on its edge."""
    ends = np.quantile([*found.actual, *found.predicted], [_SHOWN_TAIL, 1 - _SHOWN_TAIL]).tolist()
    ticks = _round_values(*ends)
    across = Scale(*ends) if len(set(ends)) == 2 else Scale(ticks[0], ticks[-1])
    up, pairs = across._replace(start=100, end=0), zip(found.actual, found.predicted, strict=True)
    path = "".join(f"M{across(x):.1f} {up(y):.1f}h.01" for x, y in pairs)
    diagonal = Line("full", [(0, 100), (100, 0)])
    return Chart(_ticks_within(across), _ticks_within(up), [diagonal], dots=path)


def whisker(gain: Gain) -> tuple[float, float, float]:
    """An interval's low end, estimate and high end, on a scale of its own around zero."""
    reach = max(abs(gain.low), abs(gain.high)) or 1
    scale = Scale(-reach, reach, -_WHISKER_REACH, _WHISKER_REACH)
    return scale(gain.low), scale(gain.estimate), scale(gain.high)


def legend(picture: Picture) -> list[int]:
    """The groups that get a colour of their own: the commonest."""
    counts = Counter(picture.kept.groups + picture.dropped.groups)
    return sorted(group for group, _ in counts.most_common(COLOURS))


def dots(cloud: Cloud, coloured: list[int]) -> list[tuple[int, str]]:
    """A colour's number and a path of dots. Large groups come first, so small ones show."""
    colours = {group: number for number, group in enumerate(coloured)}
    paths: dict[int, list[str]] = {}
    for x, y, group in zip(cloud.x, cloud.y, cloud.groups, strict=True):
        dot = f"M{x * PANEL:.0f} {(1 - y) * PANEL_HEIGHT:.0f}h.1"
        paths.setdefault(colours.get(group, COLOURS), []).append(dot)
    return [(n, "".join(path)) for n, path in sorted(paths.items(), key=lambda item: -len(item[1]))]


def _percent(value: float) -> str:
    return f"{100 * value:zg}%"


def _upright(values: Sequence[float], text: Callable[[float], str]) -> tuple[Scale, list[Tick]]:
    ticks = _round_values(min(values), max(values))
    scale = Scale(ticks[0], ticks[-1], 100, 0)
    return scale, [(scale(tick), text(tick)) for tick in ticks]


def _ticks_within(scale: Scale) -> list[Tick]:
    inside = (n for n in _round_values(scale.low, scale.high) if scale.low <= n <= scale.high)
    return [(scale(value), _tick_text(value)) for value in inside]


def _round_values(low: float, high: float) -> list[float]:
    """About five multiples of a round step, from `low` or below to `high` or above."""
    high = max(high, low + max(1e-4 * abs(low), 1e-12)) if high or low else 1.0
    decade = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(decade * n for n in (1, 2, 5, 10) if 6 * decade * n >= high - low)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _round_sizes(scale: Scale) -> list[int]:
    """Few enough for a phone's screen."""
    span = scale.high - scale.low
    factors = (
        (1,) if span > 6 else (1, 3) if span > 3.5 else (1, 2, 5) if span > 1 else range(1, 10)
    )
    sizes = (factor * 10**power for power in range(12) for factor in factors)
    return [size for size in sizes if scale.low <= math.log(size) <= scale.high]
