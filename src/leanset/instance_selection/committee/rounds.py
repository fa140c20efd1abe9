"""Running the rounds of a selection across all shards.

In a round, one task fits the student on the subset of all shards. Each shard then sends a shortlist
of its candidates to its group, and each group searches its shortlists for a batch. A group is as
many shards as have one task's worth of selected rows, which for most tables is all of them.
"""

import logging
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from leanset.allocation import uniform_sample
from leanset.arrays import Ints
from leanset.engines import Engine
from leanset.engines.scratch import Arrays, concatenate, take
from leanset.instance_selection.base import Quota, SelectionRequest
from leanset.instance_selection.committee.batch_search import BatchSearch
from leanset.instance_selection.committee.config import CommitteeConfig
from leanset.instance_selection.committee.constraints import build_constraints
from leanset.instance_selection.committee.linear_reference import LinearReference
from leanset.instance_selection.committee.schedule import Round
from leanset.instance_selection.committee.shortlist import build_shortlist
from leanset.instance_selection.committee.student import Student
from leanset.instance_selection.committee.view import Examples, TableView

EXCHANGE_MARGIN = 10.0
"""Subtracted from the priority of an exchange's candidates, so they enter only for the constraints.

Replacing rows by priority makes subsets worse, as a late student's errors are mostly its variance.
"""
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RoundRunner:
    """The steps of the rounds. Round i reads the subset `i` and writes the subset `i + 1`."""

    request: SelectionRequest
    view: TableView
    reference: LinearReference
    config: CommitteeConfig
    estimator: Any
    rounds: list[Round]
    groups: list[list[int]]

    def run_rounds(self, indices: list[int], engine: Engine) -> list[list[float]]:
        """Return the fitness by generation of each genetic search in the first group."""
        histories = []
        for index in indices:
            run_round = partial(self._run_round, index, engine)
            histories.append(self.request.scratch.once(f"history/{index}", list[float], run_round))
        return [history for history in histories if history]

    def load_selected_rows(self, index: int, shard: int) -> Ints:
        """Return the indices in the shard's block of the rows in the subset `index`."""
        if not index:
            return np.zeros(0, np.int64)
        arrays = self.request.scratch.arrays(f"rows/{index}-{self._find_group(shard)}")
        return np.asarray(arrays["row"][arrays["shard"] == shard])

    def _run_round(self, index: int, engine: Engine) -> list[float]:
        fold, student = self.rounds[index].fold, engine.call(partial(self._fit_student, index))
        _, results = engine.shuffle(
            partial(self._send_shortlist, index, student),
            np.flatnonzero(self.request.fold_sizes[:, fold]).tolist(),
            partial(self._update_subset, index),
            len(self.groups),
            self.request.scratch,
            f"shortlists/{index}",
        )
        row_counts = sum(count for count, _ in results), self.request.quotas.sum()
        message = "round %d of %d, fold %d: %d of %d rows selected"
        log.info(message, index + 1, len(self.rounds), fold + 1, *row_counts)
        return results[0][1]

    def _fit_student(self, index: int) -> Student | None:
        rng, max_rows, parts = self._create_rng(index, 0), self.view.max_task_rows // 2, []
        if frozen_folds := self.request.frozen_folds:
            frozen = self.view.load_examples(
                self.request.table, lambda block: block.fold < frozen_folds, max_rows, rng
            )
            parts.append(frozen)
        for group in range(len(self.groups) if index else 0):
            subset = Examples.from_arrays(self.request.scratch.arrays(f"subset/{index}-{group}"))
            parts.append(
                subset.take(uniform_sample(len(subset), max_rows // len(self.groups), rng))
            )
        if not sum(map(len, parts)):
            return None
        examples = Examples.concatenate(parts)
        params = self.config.students[index % len(self.config.students)]
        return Student.fit(examples, self.view, params, self.estimator, rng)

    def _send_shortlist(
        self, index: int, student: Student | None, shard: int
    ) -> tuple[Arrays, Ints, None]:
        request, round_ = self.request, self.rounds[index]
        shortlist = build_shortlist(
            request.table.load_block(shard),
            self.load_selected_rows(index, shard),
            round_,
            Quota(int(request.quotas[shard, round_.fold]), request.floors[shard, round_.fold]),
            student,
            self.view,
            self.config,
            self._create_rng(index, 1, shard),
        )
        return shortlist, np.full(len(shortlist["row"]), self._find_group(shard), np.int32), None

    def _update_subset(self, index: int, group: int, shortlist: Arrays) -> tuple[int, list[float]]:
        """Add a batch to the group's subset. Return its size and the genetic search's history."""
        round_, rng, scratch = (
            self.rounds[index],
            self._create_rng(index, 2, group),
            self.request.scratch,
        )
        if len(shortlist["row"]):
            # Relative to the round's cutoff, priorities stay comparable in later rounds.
            cutoff = np.quantile(shortlist["priority"], 1 - 1 / self.config.shortlist_factor)
            cutoff += EXCHANGE_MARGIN * round_.is_exchange
            shortlist["priority"] = shortlist["priority"] - np.float32(cutoff)
        earlier = [scratch.arrays(f"subset/{index}-{group}")] if index else []
        pool = concatenate([*earlier, shortlist])
        is_selected = np.arange(len(pool["row"])) < len(pool["row"]) - len(shortlist["row"])
        in_fold = pool["fold"] == round_.fold
        is_retained = pool["is_required"] | is_selected
        if round_.is_exchange:
            is_contested = in_fold & (rng.random(len(in_fold)) >= round_.start_fraction)
            is_retained &= pool["is_required"] | ~is_contested
        quota = int(
            round_.end_fraction * self.request.quotas[self.groups[group], round_.fold].sum()
        )
        batch_size = quota - int(np.count_nonzero(is_retained & in_fold))
        retained, candidates = np.flatnonzero(is_retained), np.flatnonzero(~is_retained)
        batch, history = np.full(len(candidates), batch_size > 0), list[float]()
        if 0 < batch_size < len(candidates):
            pool_order = np.append(retained, candidates)
            search = self._build_search(take(pool, pool_order), len(retained), batch_size)
            if round_.is_exchange:
                batch, history = search.evolve_batch(is_selected[candidates], rng)
            else:
                batch = search.draw_batch(rng)
        subset = take(pool, np.append(retained, candidates[batch]))
        scratch.put_arrays(f"subset/{index + 1}-{group}", subset)
        scratch.put_arrays(
            f"rows/{index + 1}-{group}", {key: subset[key] for key in ("shard", "row")}
        )
        return len(subset["row"]), history

    def _build_search(self, pool: Arrays, retained_count: int, batch_size: int) -> BatchSearch:
        priorities = pool["priority"][retained_count:]
        inclusion = np.ones(len(pool["row"]), np.float32)
        inclusion[retained_count:] = batch_size / len(priorities)
        constraints = build_constraints(pool, inclusion, self.view, self.reference, self.config)
        return BatchSearch(priorities, constraints, retained_count, batch_size)

    def _find_group(self, shard: int) -> int:
        return next(index for index, shards in enumerate(self.groups) if shard <= shards[-1])

    def _create_rng(self, *keys: int) -> Generator:
        return np.random.default_rng([self.request.table.seed, 10, *keys])
