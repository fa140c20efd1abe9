"""What the interfaces ask for. Each workflow sets up a run and takes it through the stages."""
