"""From samples to normalised speech frames."""
