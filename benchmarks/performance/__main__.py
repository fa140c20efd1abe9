from benchmarks.page import refresh
from benchmarks.performance import interfaces, large, nights, quality, scale, speed, trees, uses

SECTIONS = {
    "large": large.measure_tuning_tables,
    "unseen": large.measure_unseen_tables,
    "settings": large.measure_settings,
    "ablations": large.measure_ablations,
    "whole-table": scale.measure_whole_table,
    "trees": trees.compare_trees,
    "classes": quality.classes,
    "tables": quality.tables,
    "conditions": quality.conditions,
    "numbers": quality.numbers,
    "text": uses.text,
    "search": uses.search,
    "ratios": speed.ratios,
    "shards": nights.shards_and_nights,
    "small-nights": nights.small_nights,
    "rows": scale.rows,
    "shapes": interfaces.shapes,
    "features": interfaces.features,
}

if __name__ == "__main__":
    refresh("performance.md", SECTIONS, "--data", "the public tables, as NAME.parquet")
