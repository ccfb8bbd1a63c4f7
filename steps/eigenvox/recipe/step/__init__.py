"""What every step shares: stamps, jobs and launches."""
