"""The one genetic algorithm: a search over bit strings, and the operators it is built from."""

from leanset.genetic.crossover import OnePoint, Uniform
from leanset.genetic.mutation import FlipBits, FlipOneBit
from leanset.genetic.repair import ExactSize
from leanset.genetic.search import Evolved, Search, Shake, Stop
from leanset.genetic.selection import Roulette, Tournament

__all__ = [
    "Evolved",
    "ExactSize",
    "FlipBits",
    "FlipOneBit",
    "OnePoint",
    "Roulette",
    "Search",
    "Shake",
    "Stop",
    "Tournament",
    "Uniform",
]
