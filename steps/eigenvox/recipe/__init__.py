"""What an experiment needs, and the jobs that make it."""
