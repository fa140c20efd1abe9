"""The encoded training rows of a run, as blocks that tasks load one shard at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from leanset.arrays import Ints, Mask
from leanset.encoding.rows import Rows
from leanset.encoding.task import Task
from leanset.engines.scratch import Arrays, Scratch
from leanset.features.space import SelectionSpace

FOLDS = 5


class Block:
    """One shard's rows, sorted by fold, and their scores.

    Rows of fold `FOLDS` only train the teacher and are never selected.
    """

    def __init__(self, scratch: Scratch, shard: int, task: Task) -> None:
        self.shard, self._scratch = shard, scratch
        arrays = scratch.arrays(f"blocks/{shard}")
        self.fold, self.id, self.weight = arrays["fold"], arrays["id"], arrays["weight"]
        self.scan_task, self.segment = arrays["scan_task"], arrays.get("segment")
        self.is_latest: Mask | None = arrays.get("is_latest")
        """Under `--time`, marks the rows at the end of the training period."""
        weight = self.weight if (self.weight != 1).any() else None
        self.rows = Rows(
            arrays["features"],
            arrays["y"],
            task,
            weight,
            arrays["duplicate"],
            levels=arrays.get("levels"),
        )

    def get_span(self, fold: int) -> slice:
        start, stop = np.searchsorted(self.fold, [fold, fold + 1])
        return slice(int(start), int(stop))

    def load_scores(self, fold: int) -> Arrays:
        """Return the method's scores of the fold's rows, or an empty dict if it has none."""
        name = f"scores/{self.shard}-{fold}"
        return self._scratch.arrays(name) if self._scratch.has(name) else {}

    def save_scores(self, fold: int, scores: Arrays) -> None:
        self._scratch.put_arrays(f"scores/{self.shard}-{fold}", scores)


def write_block(scratch: Scratch, shard: int, arrays: Arrays) -> None:
    scratch.put_arrays(f"blocks/{shard}", arrays)


@dataclass(frozen=True)
class ShardedTable:
    """A handle on all shards. It holds no rows, so it is cheap to send to a task."""

    scratch: Scratch
    task: Task
    space: SelectionSpace
    shard_sizes: list[int]
    """The rows of each shard, those that only train the teacher included."""
    class_counts: list[int]
    """The selectable rows of each stratum."""
    seed: int

    @property
    def shards(self) -> range:
        return range(len(self.shard_sizes))

    def load_block(self, shard: int) -> Block:
        return Block(self.scratch, shard, self.task)

    def sample_blocks(
        self,
        max_rows: int,
        rng: np.random.Generator,
        get_mask: Callable[[Block], Mask],
        shards: Sequence[int] | None = None,
    ) -> Iterator[tuple[Block, Ints]]:
        """Draw up to `max_rows` rows of those in the mask, and yield their indices by block.

        Rows are assigned to shards at random, so the first shards are a uniform sample.
        """
        for shard in self.shards if shards is None else shards:
            block = self.load_block(shard)
            indices = np.flatnonzero(get_mask(block))
            if len(indices) > max_rows:
                indices = np.sort(rng.choice(indices, max_rows, replace=False))
            yield block, indices
            if not (max_rows := max_rows - len(indices)):
                break
