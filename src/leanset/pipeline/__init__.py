"""The stages of a run, one to a file. `stages.py` lists them in order."""
