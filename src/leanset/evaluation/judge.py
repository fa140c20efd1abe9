"""The model that judges a run, checked against the run's task and weights."""

from typing import Any

from leanset.encoding.task import TaskName
from leanset.errors import InputError
from leanset.evaluation.targets import TARGETS
from leanset.evaluation.training import weight_parameter
from leanset.instance_selection.options import build_method
from leanset.models.catalog import MODELS, build_model, import_extra
from leanset.models.imported import Estimator
from leanset.settings import Settings


def check_model(settings: Settings, estimator: Any = None) -> None:
    """Refuse, before the table is read, a model that cannot be imported."""
    known = MODELS.get(settings.model_name)
    if estimator is None and known is None:
        build_model(settings.model_name, settings.seed)
    elif estimator is None and known is not None and known.extra:
        import_extra(known.extra)


def build_judge(settings: Settings, estimator: Any, task: TaskName) -> Estimator:
    name = settings.model_name
    model = build_model(name, settings.seed, task) if estimator is None else estimator
    wanted, kind = TARGETS[task].estimator_type, _estimator_type(model)
    if kind not in (None, wanted):
        raise InputError(
            f"the model {name} is a {kind}, and the task is {task}: "
            f"name a {wanted}, or give another --task"
        )
    weighted = settings.weight is not None or build_method(settings, estimator).sets_weights
    if weighted and not weight_parameter(model):
        source = "--weight" if settings.weight is not None else f"--method {settings.method}"
        raise InputError(
            f"the model {name} takes no row weights, which {source} needs: "
            "choose another --model, such as lightgbm"
        )
    return model


def _estimator_type(model: Estimator) -> str | None:
    from sklearn.utils import get_tags

    try:
        kind: str | None = get_tags(model).estimator_type
    except AttributeError:
        return None
    return kind
