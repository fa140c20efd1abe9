"""Generated tables, for the demo and for trying things out."""
