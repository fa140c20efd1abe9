"""A trained model as one zip file, with nothing pickled in it."""

import io
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from leanset.errors import InputError
from leanset.evaluation.calibration import Calibration
from leanset.evaluation.indices import INDEXED_TYPES, checked
from leanset.evaluation.inputs import Inputs, RawColumns, ZeroCentred
from leanset.evaluation.trained import Classifier, Regressor, Trained
from leanset.features.space import FeatureSpace
from leanset.io.writing import from_parquet, to_parquet
from leanset.models.catalog import import_extra
from leanset.models.imported import Estimator

_CALIBRATION, _LABELS, _COLUMNS = "calibration.json", "labels.parquet", "columns.json"
_MEDIANS, _LIGHTGBM, _SKOPS = "medians.json", "lightgbm.txt", "classifier.skops"

TRUSTED = frozenset(
    {
        "leanset.models.elm.ExtremeLearningMachine",
        "leanset.models.meb_svm.EnclosingBallSVM",
        "leanset.models.network.NetworkClassifier",
        "leanset.models.network.NetworkRegressor",
        "leanset.models.qgda.QuadraticGaussianClassifier",
        "leanset.models.qgda.RidgedCovariance",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    }
)
"""What the built-in models hold beyond what skops trusts, other than raw indices."""

_LIBRARY_FILES = {
    "XGBClassifier": ("xgboost", "xgboost-classifier.ubj"),
    "XGBRegressor": ("xgboost", "xgboost-regressor.ubj"),
    "CatBoostClassifier": ("catboost", "catboost-classifier.cbm"),
    "CatBoostRegressor": ("catboost", "catboost-regressor.cbm"),
}
"""Estimators that are stored in their library's own format, which later versions still read."""


class Unstorable(Exception):
    """A user's model holds something that only pickling could store."""


def pack(model: Trained) -> bytes:
    members = dict([_estimator_file(model.estimator)])
    if isinstance(model, Classifier):
        members[_CALIBRATION] = msgspec.json.encode(model.calibration)
        members[_LABELS] = bytes(to_parquet(pa.table({"label": model.labels})))
    if isinstance(model.inputs, RawColumns):
        members[_COLUMNS] = msgspec.json.encode(model.inputs)
    elif isinstance(model.inputs, ZeroCentred):
        members[_MEDIANS] = msgspec.json.encode(model.inputs.medians)
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return sink.getvalue()


def unpack(data: bytes | pa.Buffer, space: FeatureSpace, trusted: Iterable[str]) -> Trained:
    """`space` is the run's encoding, for a model that names no raw columns."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    estimator = _estimator(members, {*TRUSTED, *trusted})
    inputs: Inputs = space
    if _COLUMNS in members:
        inputs = msgspec.json.decode(members[_COLUMNS], type=RawColumns)
    elif _MEDIANS in members:
        inputs = ZeroCentred(space, msgspec.json.decode(members[_MEDIANS], type=list[float]))
    if _LABELS not in members:
        return Regressor(estimator, inputs)
    calibration = msgspec.json.decode(members[_CALIBRATION], type=Calibration)
    labels = from_parquet(members[_LABELS])["label"]
    return Classifier(estimator, inputs, labels, np.array(calibration.seen), calibration)


def _estimator_file(estimator: Estimator) -> tuple[str, bytes]:
    if hasattr(estimator, "model_to_string"):
        return _LIGHTGBM, estimator.model_to_string().encode()
    library, name = _LIBRARY_FILES.get(type(estimator).__name__, ("", _SKOPS))
    try:
        if not library:
            return name, _to_skops(estimator)
        with tempfile.TemporaryDirectory() as folder:
            estimator.save_model(str(path := Path(folder, name)))
            return name, path.read_bytes()
    except MemoryError:
        raise
    except Exception as error:
        raise Unstorable(f"{type(error).__name__}: {error}") from error


def _estimator(members: dict[str, bytes], trusted: set[str]) -> Estimator:
    if _LIGHTGBM in members:
        from lightgbm import Booster

        return Booster(model_str=members[_LIGHTGBM].decode())
    for kind, (library, name) in _LIBRARY_FILES.items():
        if name in members:
            return _from_file(getattr(import_extra(library), kind), name, members[name])
    return _from_skops(members[_SKOPS], trusted)


def _from_file(kind: Callable[[], Estimator], name: str, data: bytes) -> Estimator:
    estimator = kind()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(data)
        estimator.load_model(str(path))
    return estimator


def _to_skops(estimator: Estimator) -> bytes:
    import skops.io

    data: bytes = skops.io.dumps(estimator)
    # skops writes some foreign objects, such as locks and lambdas, that it cannot read back.
    if set(needed := skops.io.get_untrusted_types(data=data)) - TRUSTED - INDEXED_TYPES:
        skops.io.loads(data, trusted=needed)
    return data


def _from_skops(data: bytes, trusted: set[str]) -> Estimator:
    import skops.io

    needed = skops.io.get_untrusted_types(data=data)
    unknown = set(needed) - trusted
    if unknown <= INDEXED_TYPES:
        estimator = skops.io.loads(data, trusted=needed)
        if (safe := checked(estimator) if unknown else estimator) is not None:
            return safe
    raise InputError(
        "the stored model holds types that could run code or crash the process if the file was "
        f"tampered with: if you trust the store, pass trusted={sorted(unknown)}"
    )
