"""Learn the encoding from training rows, and choose columns if `--features` asks for it."""

import logging
from collections.abc import Collection
from functools import partial

from leanset.encoding.encoder import Encoder
from leanset.engines import Engine
from leanset.errors import InputError
from leanset.evaluation.wording import some
from leanset.features import choose_columns
from leanset.features.space import Columns, FeatureSpace
from leanset.pipeline.profile import Profile
from leanset.pipeline.run import Run
from leanset.pipeline.split import Splits

log = logging.getLogger(__name__)


def encode(run: Run, engine: Engine) -> Columns:
    profile, splits = run.result(Profile), run.result(Splits)
    earlier = run.history.chosen_columns(splits.roles.scored) if run.settings.selectors else None
    if run.settings.selectors and earlier is None:
        columns = _choose(run, engine, profile, splits)
    elif earlier is not None and earlier.space.projection is not None:
        columns = earlier
    else:
        # An encoder holds values of its rows, so the parent's is not reused: they may be deleted.
        dropped = earlier.dropped if earlier else []
        encoder = engine.call(partial(_fit_encoder, run, profile, splits, dropped))
        columns = Columns(FeatureSpace(encoder), dropped)
    space = columns.space
    if not space.encoder.columns and run.store is not None:
        reasons = splits.roles.carried | dict.fromkeys(splits.roles.scored, "constant")
        raise InputError(
            "no column can be scored, so a model has nothing to learn from: "
            + some([f"{name} ({reason})" for name, reason in reasons.items()], 5)
        )
    log.info("%d columns become %d features", len(space.encoder.columns), space.width)
    return columns


def _choose(run: Run, engine: Engine, profile: Profile, splits: Splits) -> Columns:
    settings, encoder = profile.settings, engine.call(partial(_fit_encoder, run, profile, splits))
    if not encoder.columns:
        raise InputError("no column varies, so there is none to choose: leave out --features")
    sample = profile.training_sample(run, splits.rule).table
    choice = choose_columns(
        settings.selectors,
        encoder.matrix(sample),
        splits.task.bins(splits.task.targets(sample[settings.label])),
        encoder.sources,
        settings.seed,
        engine.map,
        settings.selector_options,
    )
    chosen = encoder.only(choice.sources)
    dropped = sorted(set(splits.roles.scored) - set(chosen.columns))
    return Columns(FeatureSpace(chosen, choice.projection), dropped)


def _fit_encoder(
    run: Run, profile: Profile, splits: Splits, dropped: Collection[str] = ()
) -> Encoder:
    sample = profile.training_sample(run, splits.rule).table
    names = [name for name in splits.roles.scored if name not in dropped]
    return Encoder.fit(sample, names, complete=profile.rate == 1)
