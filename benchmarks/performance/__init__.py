"""leanset beside its peers: `python -m benchmarks.performance --data DIR [SECTION ...]`."""
