"""Running selectors one after another, and folding their results into one choice."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from leanset.arrays import Floats, Ints, Map
from leanset.errors import InputError
from leanset.features.options import GeneticOptions, Options, PearsonOptions, ShrinkageOptions
from leanset.features.space import Projection
from leanset.settings.run import parse

FEATURES: dict[str, type[Options]] = {
    "ga": GeneticOptions,
    "pearson": PearsonOptions,
    "slda": ShrinkageOptions,
}


class ColumnChoice(NamedTuple):
    sources: list[int]
    """The source columns still needed, ascending."""
    projection: Projection | None
    """Over the encoded columns of `sources`, in their order."""


def check_options(chain: Sequence[str], options: Mapping[str, object]) -> list[Options]:
    """The options of each selector in `chain`, from keys such as `ga.islands`."""
    for name in chain:
        if name not in FEATURES:
            raise InputError(f"unknown --features {name!r}: choose from {', '.join(FEATURES)}")
    if len(set(chain)) < len(chain):
        raise InputError(f"--features {','.join(chain)} repeats a selector: name each once")
    given: dict[str, dict[str, object]] = {name: {} for name in chain}
    for key, value in options.items():
        name, _, option = key.partition(".")
        if name not in given:
            raise InputError(f"the option {key!r} is for no selector in --features: remove it")
        given[name][option] = value
    return [parse(values, FEATURES[name], f"{name} option") for name, values in given.items()]


def choose_columns(
    chain: Sequence[str],
    x: Floats,
    y: Ints,
    source: Ints,
    seed: int,
    map: Map,
    options: Mapping[str, object],
) -> ColumnChoice:
    """Fit the chain on encoded rows, whose column j came from the source column `source[j]`.

    A source column is kept or dropped whole. After a projection, each component is a column.
    """
    groups = source
    mean = matrix = None
    for step in check_options(chain, options):
        estimator = step.estimator(seed, map)
        if isinstance(step, ShrinkageOptions):
            x = estimator.fit_transform(x, y)
            mean, matrix, groups = estimator.mean_, estimator.matrix_, np.arange(x.shape[1])
            continue
        kept = estimator.fit(x, y, groups=groups).get_support()
        x, groups = x[:, kept], groups[kept]
        if matrix is None:
            source = groups
        else:
            matrix = matrix[:, kept]
    projection = None
    if mean is not None and matrix is not None:
        projection = Projection(mean.tolist(), matrix.tolist())
    return ColumnChoice(np.unique(source).tolist(), projection)
