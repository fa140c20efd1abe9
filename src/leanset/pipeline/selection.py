"""A selection of one size: its picks fold by fold, and the ids of the rows that they name.

The stages make one selection, and the size search makes several more from the same scores.
"""

import logging
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from leanset.arrays import Floats, Ints, Map
from leanset.encoding.rows import Rows
from leanset.encoding.segments import meet_floors
from leanset.engines import Engine
from leanset.engines.scratch import Arrays, concatenate, take
from leanset.evaluation.results import SizeSearch
from leanset.instance_selection.base import Method, Picks, Quota, SelectionRequest, Work
from leanset.instance_selection.options import build_method
from leanset.instance_selection.shards import FOLDS, Block, ShardedTable
from leanset.pipeline.partition import Shards
from leanset.pipeline.profile import Profile
from leanset.pipeline.quotas import Plan
from leanset.pipeline.run import Run

Progress = list[list[float]]

log = logging.getLogger(__name__)


class Kept(NamedTuple):
    """Sums over a shard's kept rows."""

    counts: list[int]
    """By segment and stratum, up to the last pair that has any."""
    target: float
    weight: float


def open_sharded_table(run: Run) -> ShardedTable:
    shards, plan = run.result(Shards), run.result(Plan)
    sizes, class_counts = [shard.size for shard in shards.counts], plan.rows.sum((0, 1)).tolist()
    return ShardedTable(
        run.scratch, plan.task, shards.space, sizes, class_counts, run.settings.seed
    )


@dataclass(frozen=True)
class Selection:
    run: Run
    plan: Plan
    size: int | None

    @classmethod
    def final(cls, run: Run) -> "Selection":
        plan = run.result(Plan)
        size = run.result(SizeSearch).best.size if run.settings.searches_size else plan.size
        return cls(run, plan, size)

    @property
    def method(self) -> Method:
        return build_method(self.run.settings, self.run.estimator)

    def select(self, engine: Engine, fold: int) -> None:
        """Run the step of one fold in every shard. The earlier folds must be done."""
        name, shards = self._name("progress", fold), self.plan.shards(fold)
        if not shards or self.run.scratch.has(name):
            return
        if self.method.selects_across_shards:
            progress = self._select_across_shards(engine, fold)
        else:
            quotas = None if self.size is None else self.plan.compute_quotas(self.size)
            units = [(shard, quotas[shard][fold] if quotas else None) for shard in shards]
            progress = engine.map(partial(self._select_shard, engine.within, fold), units)[0]
        self.run.scratch.put(name, progress)

    def progress(self) -> Progress:
        """The best fitness by generation, for each genetic search in the first shard."""
        names = [self._name("progress", fold) for fold in self.plan.active_folds]
        return [history for name in names for history in self.run.scratch.get(name, Progress)]

    def picks(self, block: Block, folds: int = FOLDS) -> Arrays:
        """The `row` in the block and the `weight` of what the first `folds` folds kept."""
        frozen = np.arange(block.get_span(self.plan.frozen_folds).start)
        chosen = [
            self.run.scratch.arrays(self._name("picks", block.shard, fold))
            for fold in range(folds)
            if block.shard in self.plan.shards(fold)
        ]
        return concatenate([{"row": frozen, "weight": block.weight[frozen]}, *chosen])

    def send_ids(self, engine: Engine) -> list[Kept]:
        """Tell each scan task which of its rows the shards kept."""
        shards, tasks = range(len(self.plan.counts)), len(self.run.result(Profile).scan.tasks)
        spill = self.run.scratch, self._name("sent")
        return engine.shuffle(self._scatter_ids, shards, self._store_ids, tasks, *spill)[0]

    def _scatter_ids(self, shard: int) -> tuple[Arrays, Ints, Kept]:
        block = Block(self.run.scratch, shard, self.plan.task)
        picks = self.picks(block)
        chosen = {"id": block.id[picks["row"]], "weight": picks["weight"]}
        task, y = self.plan.task, block.rows.y[picks["row"]]
        weight = picks["weight"] if self.method.sets_weights else np.ones(len(y))
        segments = 0 if block.segment is None else block.segment[picks["row"]].astype(np.int64)
        counts = np.bincount(segments * task.n_strata + task.strata(y))
        kept = Kept(counts.tolist(), float(weight @ y), float(weight.sum()))
        return chosen, block.scan_task[picks["row"]], kept

    def _store_ids(self, task: int, chosen: Arrays) -> None:
        ordered = take(chosen, np.argsort(chosen["id"]))
        self.run.scratch.put_arrays(self._name("chosen", task), ordered)

    def ids(self, task: int) -> Arrays:
        """The `id` and `weight` of a scan task's kept rows, by id."""
        return self.run.scratch.arrays(self._name("chosen", task))

    def _name(self, *parts: object) -> str:
        return "/".join(map(str, ["selection", self.size or "natural", *parts]))

    def _select_across_shards(self, engine: Engine, fold: int) -> Progress:
        assert self.size is not None
        quotas, frozen_folds = self.plan.compute_quotas(self.size), self.plan.frozen_folds
        request = SelectionRequest(
            table=open_sharded_table(self.run),
            scratch=self.run.scratch.within(self._name("state")),
            folds=self.plan.active_folds,
            fold_sizes=self.plan.rows.sum(axis=2),
            quotas=np.array([[quota.size for quota in shard] for shard in quotas]),
            floors=np.array([[quota.floors for quota in shard] for shard in quotas]),
            frozen_folds=frozen_folds,
            frozen_count=int(self.plan.rows[:, :frozen_folds].sum()),
        )
        progress = self.method.run_selection_step(request, fold, engine)
        if fold == request.folds[-1]:
            engine.map(partial(self._store_shard_selection, request), request.table.shards)
        return progress

    def _store_shard_selection(self, request: SelectionRequest, shard: int) -> None:
        block = request.table.load_block(shard)
        chosen = self.method.load_selected_rows(request, shard)
        span = slice(block.get_span(request.frozen_folds).start, block.get_span(FOLDS).start)
        if block.segment is not None and len(chosen):
            floors = request.floors[shard].sum(axis=0)
            chosen = span.start + self._meet_segment_floors(block, span, chosen, floors)
        for fold in request.folds:
            rows = chosen[block.fold[chosen] == fold]
            self._store_fold(block, fold, rows, block.weight[rows])

    def _select_shard(self, within: Map, fold: int, unit: tuple[int, Quota | None]) -> Progress:
        shard, quota = unit
        block = Block(self.run.scratch, shard, self.plan.task)
        span, earlier = block.get_span(fold), self.picks(block, fold)["row"]
        rows, kept = block.rows.take(span), block.rows.take(earlier)
        if quota is not None and quota.size in (0, len(rows)):
            picks = Picks(np.arange(quota.size))
        else:
            work = Work(np.random.default_rng([self.run.settings.seed, 2, shard, fold]), within)
            picks = self.method.select(rows, block.load_scores(fold), kept, quota, work)
        chosen = _with_every_class(picks.rows, rows, kept) if quota is None else picks.rows
        if block.segment is not None and picks.weights is None:
            so_far = np.append(earlier, span.start + chosen)
            floors = None if quota is None else quota.floors
            chosen = self._meet_segment_floors(block, span, so_far, floors)
        assert len(np.unique(chosen)) == (len(chosen) if quota is None else quota.size)
        chosen = span.start + chosen.astype(np.int64)
        weight = block.weight[chosen]
        if picks.weights is not None:
            weight[: len(picks.rows)] = picks.weights
        self._store_fold(block, fold, chosen, weight)
        return [list(map(float, history)) for history in picks.progress]

    def _store_fold(self, block: Block, fold: int, rows: Ints, weight: Floats) -> None:
        name = self._name("picks", block.shard, fold)
        self.run.scratch.put_arrays(name, {"row": rows, "weight": weight})
        counts = len(rows), np.count_nonzero(block.fold == fold)
        log.info("fold %d, shard %d: kept %d of %d rows", fold + 1, block.shard + 1, *counts)

    def _meet_segment_floors(
        self, block: Block, span: slice, selected: Ints, class_floors: Ints | None
    ) -> Ints:
        """Exchange rows within `span`, and return its selected rows, counted from its start.

        `selected` indexes the block. The floors hold for all folds up to the span's end together.
        """
        assert block.segment is not None
        first, is_selected = block.get_span(self.plan.frozen_folds).start, np.zeros(span.stop, bool)
        is_selected[selected] = True
        rows = slice(first, span.stop)
        rng = np.random.default_rng(
            [self.run.settings.seed, 3, block.shard, block.fold[span.start]]
        )
        segments, strata = block.segment[rows], block.rows.strata[rows]
        return meet_floors(
            segments, strata, is_selected[rows], span.start - first, class_floors, rng
        )


def _with_every_class(chosen: Ints, fold: Rows, kept: Rows) -> Ints:
    """A method that finds its own size has no floors, yet must not lose a class."""
    labels, first = np.unique(fold.y, return_index=True)
    lost = ~np.isin(labels, np.concatenate([kept.y, fold.y[chosen]]))
    return np.concatenate([chosen, first[lost]])
