"""The first run after an install, which compiles, chooses the same rows as later ones."""

import os
import subprocess
import sys

CHOOSE = """
import sys
from leanset import Reducer
from leanset.tables.synthetic import waves

table = waves(4000)
reducer = Reducer(300, shard_rows=1500).fit(table.drop_columns("label"), table["label"])
print("numba.np.arraymath" in sys.modules, *reducer.sample_indices_)
"""


def test_compiling_and_loading_from_the_cache_give_the_same_rows(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    compiling, loading = (
        subprocess.check_output([sys.executable, "-c", CHOOSE], env=environment).split()
        for _ in range(2)
    )
    assert list(tmp_path.rglob("*.nbc"))
    assert (compiling[0], loading[0]) == (b"True", b"False"), "loading needs no compiler"
    assert len(compiling[1:]) == 300
    assert compiling[1:] == loading[1:]
