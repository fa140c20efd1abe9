"""The column selectors, by the names that `--features` takes, and the chain that runs them."""

from leanset.features.chain import FEATURES, check_options, choose_columns

__all__ = ["FEATURES", "check_options", "choose_columns"]
