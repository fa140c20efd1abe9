"""Each selector's options (`--option SELECTOR.NAME=VALUE`), and the estimator that they build.

The estimators load scikit-learn, so they are imported only when one is built.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from leanset.arrays import Map

Share = Annotated[float, Meta(ge=0, le=1)]


class Options(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    def estimator(self, seed: int, map: Map) -> Any:
        raise NotImplementedError


class GeneticOptions(Options, frozen=True):
    islands: Annotated[int, Meta(ge=1, le=256, description="Populations evolved apart")] = 4
    population: Annotated[int, Meta(ge=2, le=1000, description="Individuals per island")] = 10
    generations: Annotated[int, Meta(ge=1, le=10_000, description="The most generations")] = 20
    migrate_every: Annotated[int, Meta(ge=1, description="Generations between migrations")] = 5
    selection: Annotated[
        Literal["tournament", "roulette"], Meta(description="How parents are chosen")
    ] = "tournament"
    elite: Annotated[int, Meta(ge=0, le=999, description="Fittest to pass on unchanged")] = 1
    target: Annotated[Share, Meta(description="Stop at this accuracy")] = 1.0
    rows: Annotated[int, Meta(ge=10, description="The most rows that judge a subset")] = 10_000

    def estimator(self, seed: int, map: Map) -> Any:
        from leanset.features.genetic_selector import GeneticSelector

        return GeneticSelector(**asdict(self), map=map, random_state=seed)


class PearsonOptions(Options, frozen=True):
    relevance: Annotated[
        Share, Meta(description="Least correlation with the label, as a share of the best column's")
    ] = 0.2
    redundancy: Annotated[
        Share, Meta(description="Most correlation with a more relevant column that is kept")
    ] = 0.95

    def estimator(self, seed: int, map: Map) -> Any:
        from leanset.features.pearson import PearsonSelector

        return PearsonSelector(**asdict(self))


class ShrinkageOptions(Options, frozen=True):
    components: Annotated[int, Meta(ge=1, description="The most components")] | None = None
    shrinkage: (
        Annotated[float, Meta(ge=0, lt=1, description="Left out: the Ledoit-Wolf estimate")] | None
    ) = None

    def estimator(self, seed: int, map: Map) -> Any:
        from leanset.features.slda import ShrinkageLDA

        return ShrinkageLDA(**asdict(self))
