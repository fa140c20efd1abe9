"""The models inside the committee: boosted trees, local ELMs and linear models on byte codes."""
