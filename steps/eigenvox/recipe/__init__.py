"""What an experiment needs, and the jobs that make it. Nothing here imports NumPy, so it starts fast."""
