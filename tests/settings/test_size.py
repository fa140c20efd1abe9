"""`keep` means the same in a file, a flag and Python. The form is in tests/nightly."""

import re
from argparse import Namespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanset.cli.flags import read_job
from leanset.errors import InputError
from leanset.settings import Settings, parse
from leanset.settings.size import SIZE_PATTERN, parse_size


@pytest.fixture(params=["file", "flag", "python"])
def keep(request, tmp_path):
    def read(text):
        if request.param == "python":
            return parse({"label": "y", "keep": text}, Settings).keep
        if request.param == "flag":
            return read_job(Namespace(config=None, input="a", label="y", keep=text)).keep
        (tmp_path / "job.yaml").write_text(f"input: a\nlabel: y\nkeep: {text}\n")
        return read_job(Namespace(config=tmp_path / "job.yaml")).keep

    return read


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("10%", 0.1),
        ("0.7 %", 0.007),
        ("100%", 1.0),
        ("1%", 0.01),
        ("0.1", 0.1),
        ("1e-2", 0.01),
        ("1.0", 1.0),
        ("1", 1),
        ("5000", 5000),
        ("5,000", 5000),
        ("1,250,000", 1_250_000),
    ],
)
def test_a_size_is_read_as_meant(keep, text, meant):
    assert repr(keep(text)) == repr(meant)


@pytest.mark.parametrize(
    "text", ["0", "0%", "101%", "-5", "1.5", "5.000", "0,1", "0,100", "5,00", "1,5%", "nan", "ten"]
)
def test_a_doubtful_size_is_refused_with_examples(keep, text):
    with pytest.raises(InputError, match=r"keep cannot be .*10%.*5,000"):
        keep(text)


@given(st.from_regex(re.compile(SIZE_PATTERN, re.ASCII), fullmatch=True))
def test_whatever_the_pattern_admits_is_a_valid_size(text):
    size = Settings(label="y", keep=parse_size(text)).keep
    assert isinstance(size, float) == ("%" in text or "." in text)
