"""The papers' experiments, repeated: `python -m benchmarks.papers --data DIR [SECTION ...]`."""
