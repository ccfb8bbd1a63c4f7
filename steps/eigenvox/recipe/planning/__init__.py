"""Which directories an experiment needs, and from which data."""
