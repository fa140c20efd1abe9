"""The plot of `leanset compare`: the scores and costs of methods, or the score against the size."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from leanset.evaluation.leaderboard import Leaderboard
from leanset.evaluation.metrics import METRICS
from leanset.evaluation.wording import share_text


def plot(found: Leaderboard, format: str) -> bytes:
    file = io.BytesIO()
    (_curves if found.random_curve else _methods)(found).savefig(file, format=format, dpi=110)
    return file.getvalue()


def _curves(found: Leaderboard) -> Figure:
    figure, metric = Figure(figsize=(8, 4.5), layout="constrained"), METRICS[found.metric]
    axes, (*subsets, full) = figure.subplots(), found.entries
    for name in dict.fromkeys(entry.name for entry in subsets):
        own = [entry for entry in subsets if entry.name == name]
        axes.plot(
            [e.training.rows for e in own], [e.score for e in own], "o-", label=name, zorder=3
        )
    for entry in subsets:
        if entry.worth and entry.worth.bound == "about":
            axes.hlines(entry.score, entry.training.rows, entry.worth.rows, "0.8", "dashed")
    rows, scores = zip(*((point.rows, point.score) for point in found.random_curve), strict=True)
    axes.plot(rows, scores, "x-", color="0.4", label="random")
    axes.axhline(full.score, color="0.2", linestyle=":", label="full")
    axes.set(xscale="log", xlabel="rows trained on")
    axes.set_ylabel(f"{metric.title} on {found.test_rows:,} test rows")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    if metric.is_fraction:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure


def _methods(found: Leaderboard) -> Figure:
    """One line for each method, so that labels never overlap however close the scores lie."""
    figure = Figure(figsize=(9, 1.7 + 0.36 * len(found.entries)), layout="constrained")
    scores, costs = figure.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    _scores(scores, found)
    _costs(costs, found)
    labels = [f"{s.name} ({share_text(s.rows, found.input_rows)})" for s in found.entries]
    scores.set_yticks(range(len(labels)), labels)
    scores.set_ylabel("method (rows kept)")
    scores.invert_yaxis()
    for axes in (scores, costs):
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return figure


def _scores(axes: Axes, found: Leaderboard) -> None:
    entries = found.entries
    axes.axvline(entries[-1].score, color="0.7", linestyle=":")
    axes.plot([s.score for s in entries], range(len(entries)), "o", label="method", zorder=3)
    matched = [(n, s) for n, s in enumerate(entries) if s.random_score is not None]
    places, random = [n for n, _ in matched], [s.random_score or 0.0 for _, s in matched]
    axes.hlines(places, random, [s.score for _, s in matched], color="0.8")
    axes.plot(random, places, "x", color="0.4", label="random, same size")
    axes.set_xlabel(f"{METRICS[found.metric].title} on {found.test_rows:,} test rows")
    if METRICS[found.metric].is_fraction:
        axes.xaxis.set_major_formatter(PercentFormatter(1))


def _costs(axes: Axes, found: Leaderboard) -> None:
    places = range(len(found.entries))
    selection = [s.selection.cpu_seconds if s.selection else 0.0 for s in found.entries]
    training = [s.training.cpu_seconds for s in found.entries]
    axes.barh(places, selection, 0.55, color="C1", label="selection")
    axes.barh(places, training, 0.55, left=selection, color="0.6", label="training")
    axes.set_xlabel("CPU seconds")
