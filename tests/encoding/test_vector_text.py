import numpy as np
import pyarrow as pa

from leanset.encoding.encoder import Encoder


def test_vectors_in_text_are_encoded_like_lists():
    vectors = np.random.default_rng(0).normal(size=(50, 3)).tolist()
    lists, texts = (pa.table({"x": values}) for values in (vectors, list(map(str, vectors))))
    expected = Encoder.fit(lists, ["x"]).codes(lists)
    assert np.array_equal(Encoder.fit(texts, ["x"]).codes(texts), expected)
