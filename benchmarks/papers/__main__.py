"""Repeat the papers' experiments, and write their tables into docs/methods.md."""

from benchmarks.page import refresh
from benchmarks.papers import cervantes, chen, discriminants, ramya, speed, zhai_song

SECTIONS = {
    "speed": speed.methods,
    "cnn-speed": speed.condensing,
    "synthetic": zhai_song.synthetic,
    "hidden-nodes": zhai_song.hidden_nodes,
    "real-tables": zhai_song.real_tables,
    "engines": zhai_song.engines,
    "gba": chen.gba,
    "meb-svm": cervantes.meb_svm,
    "feature-ga": ramya.feature_search,
    "qgda": discriminants.qgda,
}

if __name__ == "__main__":
    refresh("methods.md", SECTIONS, "--data", "NAME.parquet files with a `label` column")
