import pytest
from airflow.sdk.definitions.param import ParamsDict
from airflow.sdk.exceptions import ParamValidationError
from hypothesis import given
from hypothesis import strategies as st
from msgspec import json

from leanset.errors import InputError
from leanset.nightly.form import filled_in, form
from leanset.settings import Settings

FILE = Settings(label="y", keep=0.2, method="lsh", options={"variant": "s", "ga.islands": 2})


def submit(settings=FILE, **conf):
    """As Airflow lays a trigger's conf over the form."""
    params = ParamsDict(form())
    params.update(conf)
    return filled_in(settings, params.validate())


@given(
    keep=st.sampled_from([1, 1.0, None]) | st.floats(0.001, 1) | st.integers(1, 10**9),
    option=st.sampled_from([1, 1.0, True, "1", "true"]),
)
def test_an_empty_form_gives_exactly_the_files_settings(keep, option):
    settings = Settings(label="y", keep=keep, options={"w": option}, ignore=("id",))
    assert json.encode(submit(settings)) == json.encode(settings)


@pytest.mark.parametrize(
    ("conf", "meant"),
    [
        ({"keep": "5%"}, 0.05),
        ({"keep": " 5,000 "}, 5000),
        ({"keep": "7"}, 7),
        ({"keep": 0.25}, 0.25),
        ({"keep_share": 1}, 1.0),
        ({"keep_rows": 1.0}, 1),
    ],
)
def test_a_size_is_read_as_meant(conf, meant):
    assert repr(submit(**conf).keep) == repr(meant)


def test_other_numbers_come_as_text_or_as_json():
    for conf in ({"max_loss": "0.5 ", "seed": "42"}, {"max_loss": 0.5, "seed": 42}):
        assert (submit(**conf).max_loss, submit(**conf).seed) == (0.5, 42)


@pytest.mark.parametrize(
    "conf", [{"keep": "150%"}, {"keep": "0,1"}, {"max_loss": "500"}, {"seed": "-1"}]
)
def test_airflows_refusal_of_a_typed_number_gives_an_example(conf):
    with pytest.raises(ParamValidationError, match=r"such as [^\n]*' was expected"):
        submit(**conf)


def test_the_choices_include_regression():
    given = submit(method="random", task="regression", metric="mae", model="linear")
    assert (given.task, given.metric, given.model) == ("regression", "mae", "linear")
    assert {"xgboost", "catboost", "mlp"} < set(form()["model"].schema["enum"])
    assert {"rmse", "r2"} < set(form()["metric"].schema["enum"])


def test_another_method_drops_the_options_of_the_files_method():
    assert submit(method="random", seed=3).options == {"ga.islands": 2}
    assert submit(method="lsh").options == FILE.options


@pytest.mark.parametrize(
    "conf",
    [
        {"model": "sklearn.svm.SVC"},
        {"method": "best"},
        {"keep": 0},
        {"max_loss": -1},
        {"seed": 2**32},
        {"full": "yes"},
    ],
)
def test_airflow_refuses_a_value_out_of_bounds(conf):
    with pytest.raises(ParamValidationError):
        submit(**conf)


@pytest.mark.parametrize("name", ["input", "store", "label", "options"])
def test_only_the_forms_fields_can_be_set(name):
    with pytest.raises(InputError, match=f"cannot set '{name}'"):
        submit(**{name: "other"})


@pytest.mark.parametrize(
    ("conf", "fix"),
    [
        ({"keep_share": 0.1, "keep_rows": 5}, "only one"),
        ({"keep": "5%", "keep_rows": 5}, "only one"),
        ({"keep_share": 7}, "such as 10%"),
        ({"keep_rows": 2.5}, "such as 10%"),
    ],
)
def test_a_doubtful_size_from_the_rest_api_is_refused(conf, fix):
    with pytest.raises(InputError, match=fix):
        submit(**conf)
