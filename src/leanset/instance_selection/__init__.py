"""The row-selection methods, by the name that `--method` takes.

Every command imports this, so the methods load scikit-learn, SciPy and numba only when they run.
"""

from leanset.instance_selection.base import Method
from leanset.instance_selection.biological import BiologicalAlgorithm
from leanset.instance_selection.committee import Committee
from leanset.instance_selection.condensed_neighbours import CondensedNeighbours
from leanset.instance_selection.enclosing_balls import EnclosingBalls
from leanset.instance_selection.genetic_entropy import GeneticEntropy
from leanset.instance_selection.genetic_neighbours import GeneticNeighbours
from leanset.instance_selection.hashing import LocalityHashing
from leanset.instance_selection.importance import ImportanceSampling
from leanset.instance_selection.stratified_random import StratifiedRandom

METHODS: dict[str, type[Method]] = {
    "committee": Committee,
    "ga-entropy": GeneticEntropy,
    "gba": BiologicalAlgorithm,
    "ga-knn": GeneticNeighbours,
    "meb": EnclosingBalls,
    "cnn": CondensedNeighbours,
    "lsh": LocalityHashing,
    "importance": ImportanceSampling,
    "random": StratifiedRandom,
}
