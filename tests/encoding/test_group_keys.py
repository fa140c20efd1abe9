"""Group IDs that float64 cannot represent."""

import msgspec
import numpy as np
import pyarrow as pa
import pytest

from leanset.encoding.keys import row_keys
from leanset.encoding.splitting import SplitRule, plan_split
from leanset.io.widening import as_text_field
from leanset.settings import Settings

IDS = pa.array([None, 7, 2**53, 2**62, -(2**62) - 1, *range(2**62 + 1, 2**62 + 50)])
TABLE = pa.table({"account": IDS})
ROW_IDS = np.arange(len(IDS))


def compute_keys(table):
    settings = Settings(label="label", group="account")
    return plan_split(table, ROW_IDS, [], settings, 0, None).keys(table, ROW_IDS).tolist()


def test_large_ids_have_distinct_keys_and_representable_ids_keep_theirs():
    keys = compute_keys(TABLE)
    assert len(set(keys)) == len(IDS)
    assert keys[:4] == row_keys(TABLE, ["account"])[:4].tolist()


@pytest.mark.parametrize(
    "field", [pa.field("account", pa.decimal128(38, 2)), as_text_field(TABLE.schema.field(0))]
)
def test_keys_survive_widening(field):
    assert compute_keys(TABLE.cast(pa.schema([field]))) == compute_keys(TABLE)


def test_stored_rule_keeps_its_keys():
    stored = msgspec.convert({"by": "group", "columns": ["account"], "seed": 0}, SplitRule)
    rule = plan_split(TABLE, ROW_IDS, [], Settings(label="label", group="account"), 0, stored)
    rounded = pa.table({"account": IDS.cast(pa.float64(), safe=False)})
    assert rule.keys(TABLE, ROW_IDS).tolist() == row_keys(rounded, ["account"]).tolist()
